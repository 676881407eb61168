"""What goes into a lock, which needs it answers, and what `cap lock` does to the file."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from capability import Resolver
from capability._model.lock import wording

LOCK = Path("capability.lock.json")
PLURAL = 'def plural(noun):\n    """The plural of a noun."""\n    return {}.get(noun, noun + "s")\n'
IRREGULAR = PLURAL.replace("{}", '{"mouse": "mice", "child": "children"}')
READ = 'def read(path):\n    """Read a file."""\n    return open(path).read()\n'


@pytest.fixture(autouse=True)
def cache(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPABILITY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")


def need(intent, *, locked=False, **terms):
    with Resolver(locked=locked) as resolver:
        return resolver.need(intent, execute=True, approved=True, **terms)


def meet(intent):
    assert need(intent, id="text/slugify", input={"text": "a"}).status == "executed"


def intents(path=LOCK):
    return [entry["intent"] for entry in json.loads(Path(path).read_text())["needs"]]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("convert Mb to bytes", "convert MB to bytes", False),
        ("Mm to metres", "mm to metres", False),
        ("Mbar to pascals", "mbar to pascals", False),
        ("format with %M", "format with %m", False),
        ('split on "  "', 'split on " "', False),
        ("end it with ...", "end it with .", False),
        ("Slugify  the text.", "slugify the text", True),
    ],
)
def test_wordings_are_one_need_only_if_nobody_means_the_difference(one, other, same):
    assert (wording(one) == wording(other)) is same


def test_needs_that_differ_in_case_are_locked_answered_and_removed_apart(cap):
    meet("name it in Mb")
    cap("lock")
    missed = need("name it in MB", locked=True, input={"text": "a"})
    assert (missed.status, "name it in Mb" in " ".join(missed.notes)) == ("unresolved", True)
    meet("name it in MB")
    assert cap("lock").json["needs"] == 2
    cap("lock", "--remove", "name it in Mb")
    assert intents() == ["name it in MB"]


@pytest.mark.parametrize("guess_is_locked_first", [False, True])
def test_a_guess_never_outranks_a_proof(index, cap, guess_is_locked_first):
    index.publish("words", IRREGULAR)
    index.publish("words", PLURAL, version="2.0")
    assert need("plural of a noun", packages=["words"], input=["cat"]).assurance == "ranked"
    if guess_is_locked_first:
        cap("lock")
    need("plural of a noun", packages=["words==1.0"], examples=[(["mouse"], "mice"), (["pen"], "pens")])
    assert cap("lock").json["needs"] == 1 + guess_is_locked_first
    for terms in ({}, {"packages": ["words"]}, {"examples": [(["hat"], "hats")]}):
        assert need("plural of a noun", locked=True, input=["child"], **terms).result == "children"


def test_a_chain_does_not_answer_for_examples_that_it_was_not_proven_on(cap):
    chain, given = "normalize text then slugify text", {"text": "A b"}
    need(chain, input=given)
    cap("lock")
    assert need(chain, locked=True, input=given, examples=[(given, {"slug": "other"})]).status == "unresolved"


def test_a_lock_takes_only_its_own_projects_needs(cap, monkeypatch):
    root = Path.cwd()
    for folder in ("src", "client/.git", "empty"):
        Path(folder).mkdir(parents=True)
    for folder in ("src", "client"):
        monkeypatch.chdir(root / folder)
        meet(f"a need of {folder}")
    monkeypatch.chdir(root)
    assert (cap("lock", cwd="empty").json["error"]["code"], list(Path("empty").iterdir())) == ("NO_LOCK", [])
    cap("lock")
    cap("lock", cwd="client")
    assert (intents(), intents("client" / LOCK)) == (["a need of src"], ["a need of client"])
    cap("lock", "--lock", root / "empty/other.json", cwd="src")
    assert intents("empty/other.json") == ["a need of src"]
    assert cap("lock", "--all").json["needs"] == 2


def test_an_example_with_a_file_is_withheld_but_still_proves_an_upgrade(index, cap, tmp_path):
    index.publish("reader", READ)
    (private := tmp_path / "salaries.txt").write_text("Jane Roe 91234")
    given = [{"$file": str(private)}]
    terms = {"examples": [(given, "Jane Roe 91234")], "input": given}
    need("read a file", packages=["reader"], symbol="read", **terms)
    assert [cap("lock").json["needs"] for _ in range(2)] == [1, 1]
    assert need("read a file", locked=True, **terms).result == "Jane Roe 91234"

    index.publish("reader", READ, version="2.0")
    [held] = cap("lock", "--upgrade", "--approve", env={"CAPABILITY_HOME": str(tmp_path / "other")}).json["findings"]
    assert (held["kind"], "withheld" in held["message"]) == ("held", True)
    assert cap("lock", "--upgrade", "--approve").json["findings"][0]["kind"] == "upgraded"
    for text in ("Jane Roe", "salaries", base64.b64encode(private.read_bytes()).decode()):
        assert text not in LOCK.read_text()


def test_a_lock_holds_no_input_and_no_example_too_long_to_review(index, cap):
    index.publish("words", PLURAL)
    examples = [(["pen"], "pens"), (["secret " * 400], "secret " * 400 + "s")]
    need("plural of a noun", packages=["words"], examples=examples, input=["confidential"])
    cap("lock")
    text = LOCK.read_text()
    assert ("pens" in text, "secret" in text, "confidential" in text) == (True, False, False)


def test_an_example_that_was_read_from_a_file_is_withheld(index, cap, tmp_path):
    index.publish("words", PLURAL)
    (tmp_path / "in.json").write_text('["patient"]')
    examples = ("--example", ["pen"], '"pens"', "--example", f"@{tmp_path / 'in.json'}", '"patients"')
    cap("need", "plural of a noun", "--package", "words", *examples, "--approve")
    cap("lock")
    assert ("pens" in LOCK.read_text(), "patient" in LOCK.read_text()) == (True, False)


def test_an_upgrade_gives_the_new_releases_evidence(index, cap):
    index.publish("helper", "")
    index.publish("words", PLURAL, requires=["helper"])
    need("plural of a noun", packages=["words"], examples=[(["pen"], "pens"), (["hat"], "hats")])
    need("pluralize", packages=["words"], symbol="plural", input=["pen"])
    cap("lock")
    index.publish("words", "\n\n\n" + PLURAL, version="2.0")
    moved, held = cap("lock", "--upgrade", "--approve").json["findings"]
    assert (moved["kind"], "no examples" in held["message"]) == ("upgraded", True)
    assert json.loads(LOCK.read_text())["needs"][0]["bindings"][0]["evidence"] == [
        "Every wheel of the closure (1) is locked by SHA-256; no setup code runs.",
        "words.plural is defined at words/__init__.py:4.",
        "It gave the expected output for 2 examples.",
    ]


def test_edits_from_several_homes_at_once_all_land(cap, tmp_path):
    for number in range(5):
        meet(f"need {number}")
    cap("lock")

    def remove(number):
        return cap("lock", "--remove", f"need {number}", env={"CAPABILITY_HOME": str(tmp_path / str(number))}).code

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(remove, range(4))) == [0] * 4
    assert (intents(), list(Path().iterdir())) == (["need 4"], [LOCK])


@pytest.mark.parametrize("text", ["", "{}", '{"lockVersion": "2", "mine": 1}'])
def test_a_file_that_is_not_a_lock_is_not_replaced(cap, text):
    meet("a need")
    Path("notes.json").write_text(text)
    assert (cap("lock", "--lock", "notes.json").code, Path("notes.json").read_text()) == (1, text)


def test_a_link_does_not_make_a_lock_somewhere_else(cap, tmp_path):
    meet("a need")
    LOCK.symlink_to(tmp_path / "elsewhere")
    assert (cap("lock").code, (tmp_path / "elsewhere").exists()) == (1, False)
