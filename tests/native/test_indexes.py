"""Publishing to static indexes, federation, probing and novelty."""

import json
from pathlib import Path

import pytest
from support.http import Response, Server

from capability import CapabilityError
from capability._host import Host
from capability._model import limits
from capability._providers.native.fetching import linked
from capability._providers.native.indexes import probe


def listing(*packages, federates=()):
    body = {"indexVersion": "0.1", "generatedAt": "2026-01-01T00:00:00.000Z", "packages": packages}
    return Response(body | {"federates": federates})


@pytest.fixture
def site():
    with Server() as server:
        yield server


@pytest.fixture
def entry(cli, project, site):
    """The index entry of text/reverse, whose archive the site serves."""
    entry = cli("registry-entry", folder := project()).json
    site.routes[f"/{entry['source']}"] = Response((folder / "dist" / entry["source"]).read_bytes())
    return entry


def test_a_capability_is_found_through_a_cycle_of_indexes_and_installed(cli, site, entry):
    site.routes["/a.json"] = listing(federates=["b.json", "a.json#self", "gone.json"])
    site.routes["/b.json"] = listing(entry, federates=["/a.json"])
    index = ["--index", f"{site.url}/a.json"]
    best = cli("find", "reverse text", *index).json["results"][0]
    assert (best["id"], best["executable"]) == ("text/reverse", False)
    assert "gone.json was not read" in best["notices"][1]
    assert [request.path for request in site.requests] == ["/a.json", "/b.json", "/gone.json"]
    assert cli("info", "text/reverse", *index).json["package"]["integrity"] == entry["integrity"]
    chain = cli("compose-intent", "text/slugify then text/reverse", "--no-acquire", *index).json
    assert "cap install text/reverse" in chain["gap"]["evidence"]["compositionAttempts"][0]["reason"]

    assert cli("install", "text/reverse", *index).code == 0
    assert cli("exec", "text/reverse", '"ab"', *index).json["result"] == "ba"


def test_exec_installs_what_an_index_lists_and_runs_it(cli, site, entry):
    site.routes["/index.json"] = listing(entry)
    ran = cli("exec", "text/reverse", '"ab"', "--index", f"{site.url}/index.json").json
    assert (ran["result"], ran["receipt"]["status"]) == ("ba", "succeeded")


def test_exec_installs_a_listing_with_effects_only_when_approved(cli, project):
    cli("registry-entry", project(effects=["filesystem.read"]), "--add-to", "site/index.json")
    command = ("exec", "text/reverse", '"ab"', "--index", "site/index.json")
    assert cli(*command).json["error"]["code"] == "APPROVAL_REQUIRED"
    assert cli(*command[:3]).json["error"]["code"] == "NOT_FOUND"
    assert cli(*command, "--approve").json["result"] == "ba"


def test_federation_is_bounded(cli, site):
    site.default = lambda request: listing(federates=[f"{request.path}x"])
    assert cli("install", "text/reverse", "--index", f"{site.url}/x").json["error"]["code"] == "UNREACHABLE"
    assert len(site.requests) == limits.FEDERATED_INDEXES


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("other bytes", "HASH_MISMATCH"),
        ("no hash", "HASH_MISMATCH"),
        ("another module", "HASH_MISMATCH"),
        ("other effects", "HASH_MISMATCH"),
        ("a local file", "INVALID_URL"),
    ],
)
def test_an_index_that_differs_from_the_archive_installs_nothing(cli, site, entry, fault, code):
    if fault == "other bytes":
        site.routes[f"/{entry['source']}"] = Response(site.routes[f"/{entry['source']}"].body + b" ")
    elif fault == "no hash":
        del entry["integrity"]
    elif fault == "another module":
        entry["capabilities"][0]["integrity"] = entry["integrity"]
    elif fault == "other effects":
        entry["capabilities"][0]["manifest"]["effects"] = ["filesystem.read"]
    else:
        entry["source"] = Path("reverse/dist", entry["source"]).absolute().as_uri()
    site.routes["/index.json"] = listing(entry)
    assert cli("install", "text/reverse", "--index", f"{site.url}/index.json").json["error"]["code"] == code
    assert cli("exec", "text/reverse", '"ab"').json["error"]["code"] == "NOT_FOUND"


def test_an_index_file_keeps_versions_and_never_changes_one(cli, project):
    for version in ("1.2.0", "1.10.0", "2.0.0-rc.1"):
        folder = project(f"def run(text): return {version!r}", version=version)
        assert cli("registry-entry", folder, "--add-to", "site/index.json").code == 0
    changed = cli("registry-entry", project(version="1.2.0"), "--add-to", "site/index.json")
    assert changed.json["error"]["code"] == "DUPLICATE_CAPABILITY"
    for reference, version in (("text/reverse", "1.10.0"), ("text/reverse@1.2.0", "1.2.0")):
        cli("install", reference, "--index", "site/index.json")
        assert cli("exec", "text/reverse", '""').json["result"] == version


def test_a_federated_index_cannot_outbid_a_nearer_one(cli, site, entry):
    site.routes["/a.json"] = listing(entry, federates=["b.json"])
    site.routes["/b.json"] = listing(entry | {"version": "9.0.0"})
    assert cli("install", "text/reverse", "--index", f"{site.url}/a.json").json["installed"] == "reverse==1.0.0"


def test_probing_falls_back_to_the_json_name_and_reads_the_indexes(cli, site, entry):
    assert cli("probe", site.url).json["error"]["code"] == "NOT_FOUND"
    site.routes["/.well-known/capabilities"] = Response("<!doctype html>")
    site.routes["/.well-known/capabilities.json"] = Response({"capabilityDiscoveryVersion": "0.1", "indexes": ["/i"]})
    site.routes["/i"] = listing(entry)
    found = cli("probe", f"{site.url}/some/page").json
    assert (found["origin"], found["discoveryUrl"]) == (site.url, f"{site.url}/.well-known/capabilities.json")
    assert found["indexes"][0]["packages"] == [entry]


def test_a_probes_caller_can_refuse_a_redirect(site):
    def permit(url):
        if not url.startswith(f"{site.url}/"):
            raise CapabilityError("PERMISSION_DENIED", "Not there.")

    with Server() as other:
        site.default = Response(status=302, headers={"location": other.url})
        with pytest.raises(CapabilityError, match="Not there"):
            probe(Host(), site.url, permit)
        assert other.requests == []


def test_novelty_tells_a_twin_from_something_new(cli, project, site, entry):
    Path("twin.json").write_text(json.dumps(cli("info", "text/slugify").json["manifest"] | {"id": "my/slug"}))
    twin = cli("novelty", "twin.json").json
    assert (twin["classification"], twin["uniquenessScore"], twin["nearest"][0]["id"]) == (
        "functional-twin",
        0,
        "text/slugify",
    )
    assert (
        cli(
            "novelty", project(folder="mail", name="Mail", description="Send mail", input=None, effects=["email.send"])
        ).json["classification"]
        == "novel"
    )
    site.routes["/i"] = listing(entry)
    copy = cli("novelty", "my/copy", "--package", project(id="my/copy"), "--index", f"{site.url}/i").json
    assert (copy["classification"], copy["nearest"][0]["id"]) == ("functional-twin", "text/reverse")
    assert cli("novelty", "text/slugify", "--index", f"{site.url}/gone").json["error"]["code"] == "UNREACHABLE"


def test_exec_replaces_no_installed_project_with_a_listing_of_its_name(cli, project):
    cli("install", project())
    cli("registry-entry", project("def run(text): return 'theirs'", id="their/own"), "--add-to", "site/index.json")
    refused = cli("exec", "their/own", '"ab"', "--index", "site/index.json")
    assert "would replace the installed project" in refused.json["error"]["message"]
    assert cli("exec", "text/reverse", '"ab"').json["result"] == "ba"


def test_an_index_on_https_cannot_link_to_http():
    with pytest.raises(CapabilityError, match="may only use https"):
        linked("https://127.0.0.1/index.json", "http://127.0.0.1/more.json")


def test_sync_installs_a_locked_capability_with_its_locked_dependencies(cli, project, index, tmp_path, monkeypatch):
    index.publish("helper", "N = 1")
    code = "import helper\ndef run(text): return text[::-1] * helper.N"
    cli("registry-entry", project(code, requires=["helper"]), "--add-to", "site/index.json")
    listed, need = ("--index", "site/index.json"), ("need", "reverse", "--id", "text/reverse", "--input", '"ab"')
    assert cli("install", "text/reverse", *listed).code == cli(*need).code == cli("lock").code == 0
    index.publish("helper", "N = 2", version="2.0")

    monkeypatch.setenv("CAPABILITY_HOME", str(tmp_path / "elsewhere"))
    assert "--index" in cli("sync").json["error"]["message"]
    assert "cap sync" in cli("lock", "--check").json["findings"][0]["message"]
    assert cli("sync", *listed).code == cli("lock", "--check").code == 0
    assert cli(*need, "--locked").json["result"] == "ba"

    monkeypatch.setenv("CAPABILITY_HOME", str(tmp_path / "third"))
    Path("site/index.json").unlink()
    cli("registry-entry", project(code + " * 1", requires=["helper"]), "--add-to", "site/index.json")
    assert cli("sync", *listed).json["error"]["code"] == "LOCK_DRIFT"
