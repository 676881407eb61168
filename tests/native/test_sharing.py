"""What one home publishes, the next one gets."""

import pytest

from capability import Resolver


@pytest.fixture(autouse=True)
def offline(home, monkeypatch):
    monkeypatch.setenv("CAPABILITY_OFFLINE", "1")


def test_a_capability_published_from_one_home_runs_and_upgrades_in_another(cli, project, index, tmp_path, monkeypatch):
    site = tmp_path / "site/index.json"
    cli("registry-entry", project(), "--add-to", site)
    monkeypatch.setenv("CAPABILITY_HOME", str(tmp_path / "colleague"))
    monkeypatch.setenv("CAPABILITY_INDEX", str(site))
    need = "need", "reverse the characters of some text", "--input", '"ab"', "--example", '"xy"', '"yx"', "--approve"
    assert cli(*need, "--no-acquire").json["status"] != "executed"
    for _ in range(2):
        ran = cli(*need).json
        assert (ran["result"], ran["receipt"]["capability"]) == ("ba", {"id": "text/reverse", "version": "1.0.0"})
    cli("lock")
    cli("registry-entry", project(version="1.1.0"), "--add-to", site)
    assert [one["kind"] for one in cli("lock", "--upgrade", "--approve").json["findings"]] == ["upgraded"]
    assert cli(*need, "--locked").json["receipt"]["capability"]["version"] == "1.1.0"

    monkeypatch.setenv("CAPABILITY_HOME", str(tmp_path / "service"))
    with Resolver() as resolver:
        assert resolver.need(need[1], input="abc", execute=True).result == "cba"


def test_a_listing_with_effects_is_not_installed_unapproved(cli, project, index):
    cli("registry-entry", project(effects=["filesystem.read"]), "--add-to", "site/index.json")
    need = "need", "reverse the characters of some text", "--input", '"ab"', "--index", "site/index.json"
    assert cli(*need).json["error"]["code"] == "APPROVAL_REQUIRED"
    assert cli(*need, "--approve").json["result"] == "ba"


def test_spellings_of_one_need_are_one_gap_and_other_needs_have_other_ids(cli):
    wordings = "Frobnicate a wídget.", "frobnicate  a widget", "frobnicate C++", "frobnicate C#"
    ids = [cli("need", wording, "--no-acquire").json["gap"]["id"] for wording in wordings]
    assert {one["id"]: one["count"] for one in cli("gaps").json["gaps"]} == {ids[0]: 2, ids[2]: 1, ids[3]: 1}
    assert [cli("build-gap", id, f"s{number}.py").code for number, id in enumerate(ids)] == [0] * 4
