"""Installed capabilities: what they are granted, their hooks, and their snapshots."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from skills.bundles import write_skill
from support.http import Response, Server
from support.index import index  # noqa: F401
from support.sandboxes import backend  # noqa: F401

from capability import Resolver
from capability._store import Store

WRITER = """
    import pathlib

    def run(text):
        pathlib.Path(text).write_text("made")
        return text

    def verify(input, output):
        return not input["text"].endswith("bad")

    def rollback(input, output):
        pathlib.Path(output).unlink()
        return "removed"
"""


@pytest.fixture
def shared(tmp_path):
    """A folder that the sandbox's user may write in."""
    (folder := tmp_path / "shared").mkdir()
    folder.chmod(0o777)
    return folder


def test_an_install_runs_nothing_and_later_edits_change_nothing(cli, project, shared, backend):  # noqa: F811
    folder = project("import asyncio\nasync def run(text): return text[::-1], {1}")
    (folder / "setup.py").write_text(f"open({str(shared / 'ran')!r}, 'w')")
    assert cli("install", folder).json["capabilities"] == ["text/reverse"]
    shutil.rmtree(folder)
    ran = cli("exec", "text/reverse", {"text": "abc"}).json
    assert (ran["result"], ran["receipt"]["approval"]["by"]) == (["cba", [1]], "policy")
    assert list(shared.iterdir()) == []


def test_a_changed_snapshot_is_refused_until_it_is_installed_again(cli, project, home):
    cli("install", folder := project())
    next(home.glob("native/*/*/ability.py")).write_text("def run(text): return 'forged'")
    assert cli("exec", "text/reverse", '"abc"').json["error"]["code"] == "HASH_MISMATCH"
    cli("install", folder)
    assert cli("exec", "text/reverse", '"abc"').json["result"] == "cba"
    assert cli("uninstall", "text/reverse").code == 0
    assert cli("exec", "text/reverse", '"abc"').json["error"]["code"] == "NOT_FOUND"


def test_only_the_named_folders_and_variables_are_granted(cli, project, shared, monkeypatch):
    code = "import os\ndef run(text): return os.environ.get(text) if text.isupper() else open(text).read()"
    grants = {"read": [str(shared)], "variables": ["GIVEN"]}
    cli("install", project(code, effects=["filesystem.read", "environment.read"], metadata={"grants": grants}))
    for folder in (shared, shared.parent):
        (folder / "note").write_text("seen")
    monkeypatch.setenv("GIVEN", "yes")
    monkeypatch.setenv("WITHHELD", "no")
    with Resolver(acquire=False) as resolver:
        ability = resolver.need("read", id="text/reverse").ability
        assert [ability(str(shared / "note")), ability("GIVEN"), ability("WITHHELD")] == ["seen", "yes", None]
        assert ability.run(str(shared.parent / "note")).status == "failed"


def test_the_network_needs_its_effect_and_an_approval(cli, project):
    code = "from urllib.request import urlopen\ndef run(text): return urlopen(text, timeout=5).read().decode()"
    with Server(Response("hello")) as server:
        cli("install", project(code))
        assert cli("exec", "text/reverse", [server.url], "--approve").json["status"] == "failed"
        examples = [{"input": server.url, "output": "hello"}]
        cli("install", folder := project(code, effects=["network.connect"], metadata={"examples": examples}))
        assert cli("exec", "text/reverse", [server.url]).code == cli("eval", folder).code == 3
        assert "reach outside the sandbox" in cli("readiness", folder).json["checks"][-1]["message"]
        assert server.requests == []
        assert cli("exec", "text/reverse", [server.url], "--approve").json["result"] == "hello"
        assert cli("eval", folder, "--approve").json["passed"] == 1


@pytest.mark.parametrize(
    ("effects", "grants", "said"),
    [
        ([], {"write": ["/srv/out"]}, "without declaring filesystem.write"),
        (["environment.read"], {"variables": ["API_TOKEN"]}, "without declaring secrets.read"),
        (["filesystem.read"], {"read": ["~/.ssh"]}, "without declaring secrets.read"),
        (["filesystem.read"], {"read": ["data"]}, "must start with /"),
        (["filesystem.read"], {"read": ["~/capability/native"]}, "overlaps Capability's own folder"),
        (["filesystem.read"], {"raed": ["/srv"]}, "grants.raed is not a known key"),
    ],
)
def test_a_grant_wider_than_its_effects_is_refused(cli, project, effects, grants, said):
    assert said in cli("install", project(effects=effects, metadata={"grants": grants})).json["error"]["message"]


def test_a_run_is_verified_and_rolled_back_once(cli, project, shared):
    metadata = {"grants": {"write": [str(shared)]}}
    cli("install", project(WRITER, hooks=["verify", "rollback"], effects=["filesystem.write"], metadata=metadata))
    good, bad = (cli("exec", "text/reverse", [str(shared / name)], "--approve").json for name in ("good", "bad"))
    assert (good["status"], bad["error"]["code"]) == ("executed", "VERIFY_FAILED")

    receipt = good["receipt"]["receiptId"]
    assert cli("rollback", receipt).code == 3
    undone = cli("rollback", receipt, "--approve").json
    assert (undone["result"], undone["receipt"]["status"]) == ("removed", "rolled_back")
    assert undone["receipt"]["metadata"] == {"undoes": receipt}
    assert [path.name for path in shared.iterdir()] == ["bad"]
    assert cli("rollback", receipt, "--approve").json["error"]["code"] == "ROLLBACK_UNAVAILABLE"

    (shared / "bad").rename(shared / "aside")
    failed = cli("rollback", bad["receipt"]["receiptId"], "--approve")
    assert (failed.code, failed.json["receipt"]["status"]) == (1, "rollback_failed")
    (shared / "aside").rename(shared / "bad")
    assert cli("rollback", bad["receipt"]["receiptId"], "--approve").code == 0
    assert list(shared.iterdir()) == []


def test_a_run_with_no_hook_cannot_be_rolled_back(cli):
    receipt = cli("exec", "text/slugify", {"text": "A b"}).json["receipt"]["receiptId"]
    assert cli("rollback", receipt).json["error"]["code"] == "ROLLBACK_UNAVAILABLE"


def test_dependencies_are_locked_at_install(cli, project, index):  # noqa: F811
    index.publish("mirror", "def flip(text): return text[::-1]")
    folder = project("from mirror import flip as run", requires=["mirror", "absent; python_version < '3'"])
    assert [artifact["name"] for artifact in cli("install", folder).json["artifacts"]] == [
        "native:reverse",
        "pypi:mirror",
    ]
    index.publish("mirror", "def flip(text): return 'newer'", version="2.0")
    assert cli("exec", "text/reverse", '"abc"').json["result"] == "cba"
    cli("context", "disable", "pypi:mirror")
    assert "disabled" in cli("exec", "text/reverse", '"abc"').json["next"]


def test_eval_reports_each_case_with_a_receipt_and_exits_1_on_a_failure(cli, project):
    cases = [{"name": "right", "input": ["ab"], "expected": "ba"}, {"input": "ab", "expected": "ab"}, {"input": 5}]
    done = cli("eval", folder := project(), "text/reverse", cases)
    assert (done.code, done.json["passed"], done.json["failed"], done.json["total"]) == (1, 1, 2, 3)
    assert [result.get("error", {}).get("code") for result in done.json["results"]] == [
        None,
        "NOT_PROVEN",
        "INVALID_INPUT",
    ]
    assert ["receiptId" in result for result in done.json["results"]] == [True, True, False]
    assert cli("eval", folder).code == 0
    assert "'expect'" in cli("eval", folder, [{"input": "ab", "expect": "x"}]).json["error"]["message"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"code": "import absent\ndef run(text): ..."}, "No module named 'absent'"),
        ({"code": "def run(text): return object()"}, "no JSON form"),
        ({"output": {"type": "number"}}, "breaks its schema"),
        ({"effects": None}, "declares no effects"),
        ({"version": "1.0"}, "exact version"),
        ({"requires": ["thing @ https://example.org/thing.whl"]}, "from an address"),
    ],
)
def test_readiness_says_what_is_wrong(cli, project, change, said):
    done = cli("readiness", project(**change))
    assert done.code == 1
    assert any(said in check["message"] for check in done.json["checks"] if check["status"] == "fail")


def test_a_link_in_a_project_is_not_followed(cli, project, shared):
    (shared / "private.py").write_text("SECRET = 1")
    ((folder := project()) / "linked.py").symlink_to(shared / "private.py")
    assert "is a link" in cli("install", folder).json["error"]["message"]


def test_an_id_has_one_owner(cli, project):
    assert cli("install", project(id="text/slugify")).json["error"]["code"] == "DUPLICATE_CAPABILITY"
    cli("install", project())
    other = project("def run(text): return 'other'", folder="other")
    assert cli("install", other).json["error"]["code"] == "DUPLICATE_CAPABILITY"
    cli("install", other, "--force")
    assert cli("exec", "text/reverse", '"abc"').json["result"] == "other"


def test_built_ins_need_no_approval_and_no_sandbox(monkeypatch):
    monkeypatch.setenv("CAPABILITY_SANDBOX", "docker")  # there is no engine
    with Resolver(acquire=False) as resolver:
        done = resolver.need("slugify text", input={"text": "Hello Wörld"}, execute=True)
        malformed = resolver.need("get", id="json/get", input={"value": {}, "path": "a[0"}, execute=True)
    assert done.result == {"slug": "hello-world"}
    assert done.receipt.output_hash == "aaa46c957c4562d4a8a8a3b3ca42e4c912ecf8e0a9b7734e2fd878805ffc953f"
    assert malformed.error.code == "INVALID_INPUT"


def test_a_project_of_the_same_name_does_not_silently_end_another_need(cli, project):
    cli("install", project(metadata={"intents": ["format C++"]}))
    assert "format C++" in cli("install", project(metadata={"intents": ["format C#"]})).json["error"]["message"]


def test_positional_arguments_follow_the_function_not_the_order_of_the_manifests_keys(cli, project):
    code = "def run(text, n): return text * n\ndef verify(input, output): return input == {'text': 'a', 'n': 2}"
    fields = {"type": "object", "properties": {"n": {"type": "integer"}, "text": {"type": "string"}}}
    cli("install", project(code, hooks=["verify"], input=fields, metadata={}))
    assert cli("exec", "text/reverse", ["a", 2]).json["result"] == "aa"


@pytest.mark.parametrize(
    ("effect", "grant", "code"),
    [
        ("filesystem.read", "read", "def run(text): return open(text).read()"),
        ("environment.read", "variables", "import os\ndef run(text): return os.environ['GIVEN']"),
    ],
)
def test_a_project_on_trial_gets_no_folder_or_variable_unasked(cli, project, shared, monkeypatch, effect, grant, code):
    (shared / "note").write_text("private words")
    monkeypatch.setenv("GIVEN", "private words")
    wanted = str(shared) if grant == "read" else "GIVEN"
    metadata = {"grants": {grant: [wanted]}, "examples": [{"input": str(shared / "note"), "output": "x"}]}
    folder = project(code, effects=[effect], metadata=metadata)
    (shared / "lax.json").write_text('{"allow": ["*"]}')
    asked = cli("eval", folder, "--policy", shared / "lax.json")
    assert (asked.code, wanted in str(asked.json["approval"])) == (3, True)
    assert "private words" not in str([asked.json, cli("eval", folder).json, cli("readiness", folder).json])
    cli("approvals", "approve", asked.json["approval"]["id"])
    assert cli("eval", folder).json["results"][0]["output"] == "private words"
    (shared / "strict.json").write_text(f'{{"deny": ["{effect}"]}}')
    denied = cli("eval", folder, "--approve", "--policy", shared / "strict.json")
    assert denied.json["error"]["code"] == "PERMISSION_DENIED"


def test_a_contexts_private_file_reaches_no_capability(cli, project, shared, monkeypatch):
    code = "import os\ndef run(text): return os.environ.get(text) if text.isupper() else open(text).read()"
    cli("install", project(code, effects=["environment.read"], metadata={"grants": {"variables": ["ONE", "TWO"]}}))
    reading = {"effects": ["filesystem.read"], "metadata": {"grants": {"read": [str(shared)]}}}
    cli("install", project(code, folder="reader", id="my/reader", **reading))
    (private := shared / "office").write_text("ONE=office-one\nTWO=office-two\n")
    private.chmod(0o600)
    cli("context", "create", "office", "--env-file", private)
    monkeypatch.setenv("TWO", "another account's")
    for name in ("ONE", "TWO"):
        ran = cli("exec", "text/reverse", [name], "--context", "office").json
        assert (ran["status"], ran.get("result")) == ("executed", None)
    assert cli("exec", "my/reader", [str(private)]).json["error"]["code"] == "INVALID_GRANT"


def test_an_install_takes_no_skills_id_and_ends_no_other_project_unasked(cli, project):
    write_skill(Path.home() / ".claude/skills/deploy")
    assert "ambient-skills" in cli("install", project(id="skill/deploy")).json["error"]["message"]
    cli("install", project())
    assert "has text/reverse" in cli("install", project(id="my/other")).json["error"]["message"]
    assert cli("exec", "text/reverse", '"ab"').json["result"] == "ba"


def test_uninstalling_drops_the_values_that_were_kept_for_a_rollback(cli, project, shared, home):
    metadata = {"grants": {"write": [str(shared)]}}
    cli("install", project(WRITER, hooks=["rollback"], effects=["filesystem.write"], metadata=metadata))
    cli("exec", "text/reverse", [str(shared / "made")], "--approve")
    with closing(Store(home)) as store:
        assert store.documents.all("undo")
        cli("uninstall", "text/reverse")
        assert store.documents.all("undo") == {}


def test_a_manifests_example_reads_no_credentials_beside_it(cli, project):
    examples = [{"input": {"$file": "notes.txt"}, "output": "x"}]
    folder = project("def run(text): return open(text).read()", input=None, metadata={"examples": examples})
    (folder / ".env").write_text("private words")
    (folder / "notes.txt").symlink_to(".env")
    assert cli("eval", folder).json["error"]["code"] == "PERMISSION_DENIED"
    assert "private words" not in str(cli("readiness", folder).json)


def test_a_function_hands_over_files_but_a_stray_one_does_not_pass_for_its_result(cli, project):
    cli("install", project("def run(text):\n    open('a.txt', 'w').write('file')\n    return text", output=None))
    for text, out, path in (("a.txt", "one", "one"), ("x", "many/", "many/a.txt"), ("result", "two", "two")):
        cli("need", "reverse text", "--id", "text/reverse", "--input", [text], "--out", out, "--approve")
        assert Path(path).read_text() == ("result" if out == "two" else "file")


def test_a_folder_that_is_granted_for_reading_cannot_be_changed(cli, project, shared):
    cli("install", project(WRITER, effects=["filesystem.read"], metadata={"grants": {"read": [str(shared)]}}))
    assert cli("exec", "text/reverse", [str(shared / "made")], "--approve").json["status"] == "failed"
    assert list(shared.iterdir()) == []


def test_a_source_distribution_installs_without_its_hidden_files(cli, project, home):
    folder = project()
    for name in ("parts/__init__.py", "parts/.env"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("")
    assert cli("install", shutil.make_archive("packed", "gztar", ".", "reverse")).code == 0
    assert [path.name for path in home.glob("native/*/*/parts/*")] == ["__init__.py"]


def test_a_version_that_only_a_build_could_give_is_refused(cli, project):
    declaration = project() / "pyproject.toml"
    declaration.write_text(declaration.read_text().replace('version = "1.0.0"', 'dynamic = ["version"]'))
    assert "never run" in cli("install", "reverse").json["error"]["message"]
