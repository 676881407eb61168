"""When a script answers a later need, and when it enters a lock."""

import json
from pathlib import Path

import pytest

from capability import CapabilityError, Resolver

DOUBLE = "def run(n, plus=0): return 2 * n + plus"
TRIPLE = "def run(n): return 3 * n"
WORDS = "zorble a number, then quux it"
LOCK = Path("capability.lock.json")


@pytest.fixture
def later(monkeypatch):
    """Ask with no script, in a new resolver that has no other way to meet the need."""

    def ask(input, *, examples=(), **options):
        with Resolver(**{"acquire": False} | options) as resolver:
            return resolver.need(WORDS, input=input, examples=examples, execute=True, approved=True)

    return ask


def locked_scripts():
    return [entry["bindings"][0]["plan"]["tree"]["text"] for entry in json.loads(LOCK.read_text())["needs"]]


def test_a_script_for_one_use_answers_only_to_its_id(run, later, cap):
    once = run(DOUBLE, WORDS, input=[1])
    assert run(None, WORDS, id=once.binding.id, input=[4]).result == 8
    assert later([4]).status == "unresolved"
    assert cap("lock", "--json").json["error"]["code"] == "NO_LOCK"


def test_a_script_that_passes_examples_serves_the_need_from_then_on(run, later):
    proven = run(DOUBLE, WORDS, examples=[([2], 4)])
    assert (proven.status, proven.assurance, proven.receipt.purpose) == ("ready", "examples", "proof")
    again = later({"n": 5, "plus": 1})
    assert (again.result, again.assurance, again.binding.digest) == (11, "examples", proven.binding.digest)
    assert later([5], examples=[([3], 6)]).result == 10
    assert later([5], examples=[([3], 9)]).status == "unresolved"
    assert later(["5"]).status == later({"other": 5}).status == "unresolved"


def test_a_script_that_fails_an_example_is_neither_run_nor_kept(run, later):
    failed = run("def run(n):\n    print(n)\n    return n", WORDS, examples=[([2], 4)], input=[7], remember=True)
    assert (failed.status, failed.stdout, failed.receipt.purpose) == ("failed", "2\n", "proof")
    assert "it gave 2, not 4" in failed.error.message
    assert "line 1" in run("def run(n): return n.x", WORDS, examples=[([2], 4)]).error.message
    assert run("def run(n): return n.x", WORDS, input=[2], remember=True).status == "failed"
    assert run(DOUBLE, WORDS, examples=[([2], 4)], remember=True, execute=False).assurance == "named"
    assert later([4]).status == "unresolved"


def test_a_changed_script_is_a_new_binding_that_takes_the_place_of_the_old(run, later):
    old = run(DOUBLE, WORDS, input=[1], remember=True)
    new = run(TRIPLE, WORDS, input=[1])
    assert (later([4]).result, later([4]).assurance) == (8, "named")
    assert new.binding.id != old.binding.id
    run(None, WORDS, id=new.binding.id, input=[1], remember=True)
    assert later([4]).result == 12


def test_a_script_is_remembered_only_for_its_folder_and_context(run, later, cap, monkeypatch, tmp_path):
    assert cap("context", "create", "other").code == 0
    run(DOUBLE, WORDS, input=[1], remember=True)
    assert later([4], context="other").status == "unresolved"
    assert cap("lock", "--context", "other", "--json").json["error"]["code"] == "NO_LOCK"
    monkeypatch.chdir(tmp_path)
    assert later([4]).status == "unresolved"
    assert cap("lock", "--all", "--json").json["error"]["code"] == "NO_LOCK"


def test_a_lock_carries_a_script_to_another_machine(run, later, header, index, cap, monkeypatch, tmp_path):
    index.publish("kit", "from base import K", requires=["base"])
    index.publish("base", "K = 5")
    script = header("kit") + "import kit\ndef run(n): return n * kit.K"
    run(script, WORDS, examples=[([1], 5)])
    with monkeypatch.context() as offline:
        offline.setenv("CAPABILITY_OFFLINE", "1")
        assert later([2], acquire=True).result == 10
    assert cap("lock", "--platform", "python3.13-aarch64").code == 0
    assert locked_scripts() == [script] and index.url not in LOCK.read_text()

    index.publish("base", "K = 6", version="2.0")
    text = LOCK.read_text()
    monkeypatch.chdir(tmp_path)
    LOCK.write_text(text)
    for name in ("HOME", "CACHE"):
        monkeypatch.setenv(f"CAPABILITY_{name}", str(tmp_path / name))
    assert cap("lock", "--check").json["findings"] == []
    assert later([3], acquire=True, locked=True).result == 15
    with Resolver(locked=True) as resolver:
        assert run(script, WORDS, on=resolver, input=[4]).result == 20
        assert run(TRIPLE, WORDS, on=resolver, input=[4]).status == "unresolved"
    [held] = cap("lock", "--upgrade", "--approve").json["findings"]
    assert held["kind"] == "held" and "1.0 -> 2.0" in held["message"]
    index.publish("base", "K = 5", version="3.0")
    assert cap("lock", "--upgrade", "--approve").json["findings"][0]["kind"] == "upgraded"
    assert later([3], acquire=True, locked=True).binding.artifacts[-1].version == "3.0"

    lock = json.loads(text)
    for build in lock["needs"][0]["bindings"][0]["platforms"].values():
        del build["artifacts"][-1]
    LOCK.write_text(json.dumps(lock))
    with pytest.raises(CapabilityError, match="needs base"):
        later([3], acquire=True, locked=True)


def test_a_lock_follows_your_edits_and_keeps_a_colleagues(run, cap):
    run(DOUBLE, WORDS, input=[1], remember=True)
    cap("lock")
    theirs = LOCK.read_text()
    run(TRIPLE, WORDS, examples=[([1], 3)])
    assert [finding["kind"] for finding in cap("lock").json["findings"]] == ["replaced"]
    assert locked_scripts() == [TRIPLE]
    LOCK.write_text(theirs)
    run(None, WORDS, input=[1])
    cap("lock")
    assert locked_scripts() == [DOUBLE]


def test_a_lock_cannot_misstate_its_script(run, later, header, cap):
    run(DOUBLE, WORDS, input=[1], remember=True)
    cap("lock")
    LOCK.write_text(LOCK.read_text().replace("2 * n", "9 * n"))
    edited = later([1], locked=True)
    assert edited.status == "unresolved" and "not the one that it names" in edited.next

    lock = json.loads(LOCK.read_text())
    [entry] = lock["needs"][0]["bindings"]
    reaching = run(header(hosts=["a.example"]) + DOUBLE, input=[1], execute=False).binding.document()
    entry["plan"], entry["platforms"]["any"]["artifacts"] = reaching["plan"], reaching["artifacts"]
    LOCK.write_text(json.dumps(lock))
    assert "not what its script declares" in later([1], locked=True).next


def test_a_script_is_replayed_and_batched_like_any_binding(run, cap):
    done = run(DOUBLE, input=[2])
    assert done.ability(3, plus=1) == 7
    assert [one.result for one in done.ability.map([[1], [None], [3]], share_process=True)] == [2, None, 6]
    assert cap("replay", done.receipt.receipt_id, "--input", [2], "--approve").json["result"] == 4
    Path("job.py").write_text(f"print('item')\n{DOUBLE}")
    lines = cap("need", "job", "--script", "job.py", "--each", "-", "--approve", stdin="[1, 2, 3]\n[4]\n[5]\n").stdout
    assert [json.loads(line).get("result") for line in lines.splitlines()] == [None, 8, 10]
    assert json.loads(lines.splitlines()[-1])["stdout"] == "item\n"


def test_a_program_that_had_no_input_does_not_answer_for_one(run, later):
    assert run("6 * 7", WORDS, remember=True).result == 42
    assert (later({}).result, later([5]).status) == (42, "unresolved")
