"""Calling a named Python function: values in and out, and functions that misbehave."""

import pytest

from capability import CapabilityError
from capability._model import limits

KIT = """
    import asyncio, dataclasses, datetime, decimal, enum, itertools, os, sys, time, uuid

    class Colour(enum.Enum):
        RED = "red"

    @dataclasses.dataclass
    class Point:
        x: int
        when: datetime.date

    class Counter:
        def __init__(self, start):
            self.start = start
        def plus(self, more):
            return self.start + more

    def everything():
        return [
            (1, 2), {3, 1}, iter("ab"), Colour.RED, Point(1, datetime.date(2020, 1, 2)), decimal.Decimal("1.10"),
            uuid.UUID(int=1), 10**5000 + 1, b"\\x00\\xff", float("inf"), {1: None}, datetime.timedelta(seconds=3661.5),
        ]
    def greet(name, mark="!"):
        print("noise"); print("noise", file=sys.stderr); os.write(1, b"{}\\n")
        return f"hello {name}{mark}"
    def kinds(*values): return [type(value).__name__ for value in values]
    def weekday(day: datetime.date): return day.weekday()
    def read(path): return [os.path.basename(path), open(path).read()]
    async def later(x):
        await asyncio.sleep(0)
        return x + 1
    def raises(): raise ValueError("no good")
    def exits(): sys.exit(3)
    def dies(): os._exit(0)
    def hangs(): time.sleep(600)
    def floods(): return itertools.repeat("x" * 1_000_000)
    def opaque(): return object()
    def main():
        print(sys.argv[1:], sys.stdin.read())
        sys.exit("bad flag" if "--bad" in sys.argv else 0)
"""


def test_results_come_back_as_plain_data(ask):
    assert ask(KIT, "x", symbol="everything", input=[]).result == [
        [1, 2],
        [1, 3],
        ["a", "b"],
        "red",
        {"x": 1, "when": "2020-01-02"},
        "1.10",
        "00000000-0000-0000-0000-000000000001",
        10**5000 + 1,
        {"$bytes": "AP8="},
        {"$float": "inf"},
        {"1": None},
        "PT1H1M1.5S",
    ]


@pytest.mark.parametrize(
    ("symbol", "given", "call", "result"),
    [
        ("greet", "Ann", "kit.greet(a)", "hello Ann!"),
        ("kit.greet", {"name": "Ann"}, "kit.greet(name=name)", "hello Ann!"),
        ("kit:greet", {"args": ["Ann"], "kwargs": {"mark": "?"}}, "kit.greet(a, mark=mark)", "hello Ann?"),
        ("kinds", [{"$bytes": "AA=="}, 1.5, None], "kit.kinds(a, b, c)", ["bytes", "float", "NoneType"]),
        ("weekday", ["2024-02-29"], "kit.weekday(datetime.date.fromisoformat(a))", 3),
        ("later", [1], "asyncio.run(kit.later(a))", 2),
        ("Counter.plus", [40, 2], "kit.Counter(a).plus(b)", 42),
    ],
)
def test_a_symbol_is_called_with_the_input(ask, symbol, given, call, result):
    found = ask(KIT, "x", symbol=symbol, input=given)
    assert (found.status, found.call, found.result, found.assurance) == ("executed", call, result, "named")


def test_a_file_is_handed_over_under_its_name(ask, tmp_path):
    (note := tmp_path / "note.txt").write_text("words")
    assert ask(KIT, "x", symbol="read", input=[{"$file": str(note)}]).result == ["note.txt", "words"]


@pytest.mark.parametrize(
    ("symbol", "code", "words"),
    [
        ("raises", "EXECUTION_FAILED", "ValueError: no good"),
        ("exits", "EXECUTION_FAILED", "SystemExit"),
        ("dies", "CRASHED", ""),
        ("hangs", "TIMEOUT", ""),
        ("floods", "OUTPUT_TOO_LARGE", "96 MiB"),
        ("opaque", "INVALID_OUTPUT", "no JSON form"),
    ],
)
def test_a_function_that_misbehaves_fails_with_a_receipt(ask, monkeypatch, symbol, code, words):
    if symbol == "hangs":
        monkeypatch.setattr(limits, "CALL_SECONDS", 1)
    found = ask(KIT, "x", symbol=symbol, input=[])
    assert (found.status, found.error.code, found.receipt.status) == ("failed", code, "failed")
    assert words in found.error.message


def test_a_console_script_takes_arguments_and_standard_input(ask):
    scripts = {"kit-tool": "kit:main"}
    found = ask(KIT, "x", scripts=scripts, symbol="kit-tool", input={"args": ["-n", 2], "kwargs": {"stdin": "in"}})
    assert found.result == {"exitCode": 0, "stdout": "['-n', '2'] in\n", "stderr": ""}
    assert "bad flag" in ask(KIT, "x", scripts=scripts, symbol="kit-tool", input=["--bad"]).error.message


def test_an_unknown_symbol_lists_near_names_before_any_approval(ask):
    with pytest.raises(CapabilityError, match=r"kit\.greet") as raised:
        ask(KIT, "x", symbol="gret", input=[], approved=False)
    assert raised.value.code == "UNKNOWN_SYMBOL"


def test_without_execution_a_clear_match_becomes_an_ability(ask):
    found = ask(KIT, "greet somebody", execute=False)
    assert (found.status, found.call, found.assurance, found.receipt) == ("ready", "kit.greet(a)", "ranked", None)
    assert found.ability("Bo") == "hello Bo!"
    assert found.ability("Bo", mark=".") == "hello Bo."


def test_a_function_that_the_intent_names_fails_rather_than_giving_way_to_another(ask):
    source = "def divide(a, b): return a / b\ndef add(a, b): return a + b"
    assert ask(source, "divide two numbers", input=[1, 0]).status == "failed"


def test_a_function_that_wants_one_more_argument_is_given_the_output_path(ask, tmp_path):
    source = "def save(text, path): open(path, 'w').write(text * 2)"
    assert ask(source, "x", symbol="save", input=["ab"], out=tmp_path / "made.txt").call == "kit.save(a, out)"
    assert (tmp_path / "made.txt").read_text() == "abab"


def test_keys_that_would_merge_are_a_failure_and_not_a_loss(ask):
    found = ask('def table(a):\n    return {1: a, "1": 2}', "table", symbol="table", input=[0])
    assert (found.status, found.error.code) == ("failed", "INVALID_OUTPUT")
