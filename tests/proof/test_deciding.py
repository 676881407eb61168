"""What runs unasked, what is only offered, and what a caller learns when nothing runs."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from capability import CapabilityError, Resolver
from capability._model import limits

RUN = {"execute": True, "approved": True}
ONLY_PYPI = {"deny": ["source:npm", "source:python"]}
DATES = '''
    import datetime
    def parse_date(text, day_first=False):
        """Parse a date."""
        first, second, year = map(int, text.split("/"))
        day, month = (first, second) if first > 12 or (day_first and second <= 12) else (second, first)
        return datetime.date(year, month, day)
'''
LABELS = '''
def label(text):
    """Make a label."""
    return text.title()
def caption(text):
    """Make a label."""
    return text.title()
def shout(text, marks=1):
    """Make a loud label. It is in capitals."""
    return text.upper() + "!" * marks
'''


def test_a_likely_call_that_nothing_confirms_is_shown_with_its_output_and_runs_by_id(ask, resolver):
    source = 'def abridge(text):\n    """Shorten a heading."""\n    return text[:5]'
    found = ask(source, "make this title fit a narrow column", input=["Quarterly figures"])
    [offered] = found.candidates
    assert (found.status, offered.call, offered.output) == ("ambiguous", "kit.abridge(a)", "Quart")
    assert resolver.need("shorten", id=offered.id, input=["Yearly"], **RUN).result == "Yearl"


@pytest.mark.parametrize("examples", [[], [(["25/12/2023"], "2023-12-25"), (["31/01/2020"], "2020-01-31")]])
def test_a_date_that_reads_two_ways_is_offered_both_ways(ask, examples):
    assert ask(DATES, "parse a date", input=["23/04/2024"], examples=examples).result == "2024-04-23"
    found = ask(DATES, "parse a date", input=["03/04/2024"], examples=examples)
    assert (found.status, {one.output for one in found.candidates}) == ("ambiguous", {"2024-03-04", "2024-04-03"})
    assert "either order" in found.notes[0]


def test_an_example_settles_how_a_date_is_read(ask):
    found = ask(DATES, "parse a date", input=["03/04/2024"], examples=[(["01/02/2020"], "2020-02-01")])
    assert found.result == "2024-04-03"


def test_with_no_input_the_reply_gives_one_that_separates_the_plans(ask):
    source = "def tidy_one(text): return text.strip().lower()\ndef tidy_two(text): return text.strip().casefold()"
    found = ask(source, "tidy text", examples=[([" Hello World "], "hello world")])
    assert found.status == "ambiguous"
    assert "Éß" in found.notes[0] and "éss" in found.notes[0]


@pytest.mark.parametrize(
    ("intent", "body", "given", "reason"),
    [
        ("restart a service", "pass", "nginx", "no other effect"),
        ("send a message", "return 'sent'", "hello", "whatever the input"),
        ("file exists", "return os.path.exists(text)", "/home/ann/report.txt", "looks for a path"),
        ("list a folder", "return os.listdir(text)", "/usr/lib", "looks for a path"),
    ],
)
def test_a_call_that_cannot_have_done_it_is_not_even_offered(ask, intent, body, given, reason):
    source = f'import os\ndef {intent.replace(" a ", " ").replace(" ", "_")}(text):\n    """{intent}."""\n    {body}'
    found = ask(source, intent, input=[given])
    assert found.status == "unresolved"
    assert reason in str(found.gap.evidence.external_candidates)


def test_examples_do_not_make_the_sandboxs_files_the_callers(ask):
    source = 'import os\ndef file_exists(path):\n    """Whether a file exists."""\n    return os.path.exists(path)'
    examples = [(["/tmp"], True), (["/nowhere"], False)]
    assert ask(source, "check whether a file exists", input=["/home/ann"], examples=examples).status == "unresolved"


def test_a_path_is_still_text_to_work_on(ask):
    source = 'def extension(path):\n    """The extension of a path."""\n    return path.rpartition(".")[2]'
    examples = [(["/srv/a.json"], "json"), (["/srv/b.tar.lzma"], "lzma")]
    assert ask(source, "the extension of a path", input=["/home/ann/c.txt"], examples=examples).result == "txt"


@pytest.mark.parametrize(("content", "status"), [("b''", "unresolved"), ("open(path, 'rb').read()[::-1]", "ambiguous")])
def test_no_file_is_written_on_a_guess(ask, tmp_path, content, status):
    source = f'def reverse_file(path, out):\n    """Reverse a file."""\n    open(out, "wb").write({content})'
    (given := tmp_path / "in.txt").write_text("stressed")
    found = ask(source, "reverse a file", input=[{"$file": str(given)}], out=tmp_path / "out.txt")
    assert (found.status, (tmp_path / "out.txt").exists()) == (status, False)


def test_one_example_that_luck_would_hardly_fit_is_enough():
    with Resolver(policy=ONLY_PYPI) as real:
        intent, examples = "show a byte count in 1024-based units", [([2048], "2.0 KiB")]
        assert real.need(intent, input=[734003200], examples=examples, **RUN).result == "700.0 MiB"


@pytest.mark.parametrize(
    ("intent", "status"),
    [
        ("is this a strong passphrase", "executed"),
        ("does this passphrase meet our rules", "ambiguous"),
        ("is this passphrase permitted by the security team", "ambiguous"),
    ],
)
def test_a_yes_and_a_no_do_not_show_that_a_general_check_is_the_callers_own_rule(ask, intent, status):
    source = 'def is_strong(passphrase):\n    """Whether a passphrase is strong."""\n    return len(passphrase) > 9'
    examples = [(["tall green ladder"], True), (["abc"], False)]
    assert ask(source, intent, input=["quiet blue harbour"], examples=examples).status == status


def test_a_call_that_takes_an_argument_only_as_a_flag_is_not_run(ask):
    source = 'def split_word(word, strict=True):\n    """Split a word."""\n    return [word[:3], word[3:]]'
    examples = [(["carpet", 3], ["car", "pet"]), (["sunset", 3], ["sun", "set"])]
    found = ask(source, "split a word at a position", input=["keyboard", 5], examples=examples)
    assert (found.status, "yes or no" in found.notes[0]) == ("ambiguous", True)


def test_a_word_for_an_action_does_not_stop_a_computation():
    examples = [([6, 8], "3/4"), ([70, 100], "7/10")]
    with Resolver(policy={"deny": ["source:npm", "source:pypi"]}) as standard:
        found = standard.need("cancel the common factors of a fraction", input=[9, 12], examples=examples, **RUN)
    assert found.result == "3/4"


def test_a_gap_leads_to_the_nearest_operations(index, cap):
    index.publish("labeller", LABELS)
    cap("atlas", "add", "labeller", "make a zorbled label")
    with Resolver(policy=ONLY_PYPI) as resolver:
        found = resolver.need("make a zorbled label", input=["tea"], examples=[(["milk"], "<k-l-i-m>")], **RUN)
    [lead] = found.document()["leads"]  # the index has no other shortlisted package
    assert (found.status, lead["package"], lead["purpose"]) == ("unresolved", "pypi:labeller", "make a zorbled label")
    assert {"signature": "labeller.shout(text, marks=1)", "doc": "Make a loud label."} in lead["operations"]
    assert "script" in found.next


def test_leads_stay_short(ask):
    parameters = ", ".join(f"setting_{number}='{'x' * 40}'" for number in range(30))
    source = "\n".join(f'def label_{n}(text, {parameters}):\n    """{"Label it " * 60}"""' for n in range(9))
    [lead] = ask(source, "make a label", input=["tea"]).document()["leads"]
    assert lead["operations"] and len(json.dumps(lead)) < 600


def test_a_rejected_call_and_its_twins_are_not_chosen_again_until_it_is_named(index, resolver, cap):
    index.publish("labeller", LABELS)
    asked = {"packages": ["labeller"], "input": ["green tea"], **RUN}
    first = resolver.need("make a label", examples=[(["red wine"], "Red Wine")], **asked)
    words = ("need", "make a label", "--package", "labeller", "--input", '["green tea"]', "--approve")
    for reply in (cap(*words, "--reject", first.call).json, resolver.need("make a label", **asked).document()):
        assert "Green Tea" not in [reply.get("result"), *(one["output"] for one in reply.get("candidates", ()))]
    assert first.call not in cap("bindings", "list").stdout
    assert resolver.need("make a label", id=first.binding.id, input=["ale"], **RUN).result == "Ale"
    assert resolver.need("make a label", examples=[(["red wine"], "Red Wine")], **asked).result == "Green Tea"


def test_a_prepared_tool_can_be_rejected_too():
    with Resolver(acquire=False) as resolver:
        first = resolver.need("slugify text", input={"text": "A b"}, **RUN)
        assert first.status == "executed"
        assert resolver.need("slugify text", input={"text": "A b"}, reject=first.binding.id, **RUN).call != first.call
        assert resolver.need("slugify text", input={"text": "A b"}, **RUN).call != first.call
        with pytest.raises(CapabilityError, match="no candidate"):
            resolver.need("slugify text", reject="binding_nope")


def test_a_search_that_runs_out_of_time_says_so(ask, monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_SECONDS", 0.3)
    source = "import time\n" + "\n".join(f"def label_{n}(text): time.sleep(0.2)" for n in range(30))
    found = ask(source, "make a label", input=["tea"], examples=[(["milk"], "Milk!")])
    assert found.status == "unresolved"
    assert found.next.startswith("The search ran out of time") and found.leads


def test_a_slow_download_takes_none_of_the_searchs_time(index, resolver, monkeypatch):
    from capability._proof import search

    index.publish("labeller", LABELS)
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: time.monotonic() - 100 + 100 * bool(index.requests))})
    monkeypatch.setattr(search, "time", clock)  # the first request takes 100 s
    examples = [(["red wine"], "RED WINE!")]
    assert resolver.need("make a label", packages=["labeller"], input=["x"], examples=examples, **RUN).result == "X!"


def test_the_committed_weights_are_those_of_the_recording():
    subprocess.run([sys.executable, "-m", "benchmarks.needs.fit", "--check"], cwd=Path(__file__).parents[2], check=True)


def test_a_plan_that_would_leave_out_an_argument_of_the_input_is_not_run(ask):
    source = 'def join_words(words):\n    """Join words."""\n    return "+".join(words)'
    examples = [(["red", "wine"], "red+wine"), (["green", "tea"], "green+tea")]
    found = ask(source, "join words", input=["very", "dark", "ale"], examples=examples)
    assert found.status == "unresolved"
    assert "other arguments" in str(found.gap.evidence.external_candidates)
