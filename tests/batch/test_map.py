import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from capability import CapabilityError, Resolver


@pytest.mark.parametrize("share_process", [False, True])
def test_results_come_in_order_and_a_bad_item_stops_nothing(ability, cap, share_process):
    inputs = [1, 0, object(), "exit", *range(1, 101)]
    results = list(ability("invert").map(inputs, share_process=share_process))
    assert [r.error.code for r in results[1:4]] == ["EXECUTION_FAILED", "INVALID_INPUT", "CRASHED"]
    assert [r.result for r in results[4:]] == [1 / number for number in range(1, 101)]
    assert [r.receipt.sequence for r in results] == list(range(1, 105))
    assert cap("receipts", "verify").json == {"ok": True, "verified": 104}


def test_items_share_a_process_only_on_request_and_receipts_say_so(ability):
    apart, shared = (list(ability("count").map("abc", share_process=share)) for share in (False, True))
    assert [(r.result, r.receipt.isolation.shared_process) for r in apart] == [(1, None)] * 3
    assert [(r.result, r.receipt.isolation.shared_process) for r in shared] == [(1, True), (2, True), (3, True)]


def test_an_endless_input_streams(ability):
    numbers = itertools.count(1)
    assert [r.result for r in itertools.islice(ability("invert").map(numbers), 2)] == [1, 0.5]
    assert next(numbers) < 2000


@pytest.mark.parametrize("share_process", [False, True])
def test_results_before_a_failing_input_iterator_are_not_lost(ability, share_process):
    def inputs():
        yield from (1, 2)
        raise OSError("the source broke")

    results = []
    with pytest.raises(OSError, match="source broke"):
        results.extend(r.result for r in ability("invert").map(inputs(), share_process=share_process))
    assert results == [1, 0.5]


def test_a_batch_does_not_run_unapproved(ability, cap):
    with pytest.raises(CapabilityError, match="--standing"):
        list(ability("invert", approved=False).map([1, 2]))
    assert cap("receipts", "list").json["receipts"] == []


def test_calls_with_effects_do_not_run_ahead_of_the_caller():
    sent = []
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=["email.send"])
        def send_a_reminder(number: int):
            """Send a reminder."""
            sent.append(number)

        results = resolver.need("send a reminder", approved=True).ability.map([1, "two", 3, 4])
        assert [next(results).status for _ in range(3)] == ["executed", "failed", "executed"]
    assert sent == [1, 3]


def test_each_reads_json_lines_as_people_save_them(wheel, cap):
    Path("in.jsonl").write_text("oops\n[2]\n\n0\n  4 \n\n", "utf-8-sig", newline="\r\n")
    done = cap("need", "invert", "--package", wheel, "--symbol", "invert", "--each", "in.jsonl", "--approve")
    items = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(item["line"], item.get("result")) for item in items] == [(1, None), (2, 0.5), (4, None), (5, 0.25)]
    assert (done.code, len({item["receipt"]["receiptId"] for item in items})) == (1, 4)


def test_each_answers_a_pipe_line_by_line():
    command = [sys.executable, "-m", "capability", "need", "slugify text", "--no-acquire", "--each", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for word in ("A", "B", "C"):
            print(json.dumps({"text": word}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["result"] == {"slug": word.lower()}
    assert process.returncode == 0


def test_an_odd_first_line_does_not_shape_the_batch(wheel, cap):
    Path("in.jsonl").write_text('[1]\n["a"]\n[null]\n["b"]\n')
    done = cap("need", "shout some text", "--package", wheel, "--each", "in.jsonl", "--approve")
    assert [json.loads(line).get("result") for line in done.stdout.splitlines()] == [None, "A", None, "B"]


def test_calls_under_way_are_cut_off_and_receipted_when_the_caller_stops(ability, cap):
    results = ability("nap").map([0] * 16 + [25] * 4, workers=2)
    next(results)
    results.close()
    failed = cap("receipts", "list", "--status", "failed").json["receipts"]
    assert [receipt["error"]["code"] for receipt in failed] == ["CANCELLED"] * 2


def test_an_error_that_ends_a_batch_is_one_more_line(cap):
    done = cap("need", "slugify text", "--no-acquire", "--max-calls", 1, "--each", "-", stdin='{"text": "A"}\n' * 2)
    first, last = map(json.loads, done.stdout.splitlines())
    assert (first["result"], last["error"]["code"]) == ({"slug": "a"}, "BUDGET_EXCEEDED")


def test_a_tool_with_outside_effects_is_never_sent_to_a_cluster():
    sent = []
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=["email.send"])
        def send_a_reminder(number: int):
            """Send a reminder."""
            sent.append(number)

        ability = resolver.need("send a reminder", approved=True).ability
        with pytest.raises(CapabilityError, match="sandboxed package"):
            list(ability.map([1], cluster="inproc://unused"))
    assert sent == []


def test_an_approval_of_one_call_does_not_cover_a_batch(cap):
    entry = {"type": "command", "id": "log", "description": "Log", "command": "tee", "args": ["-a", "log.txt"]}
    Path("p.json").write_text(json.dumps({"providers": [entry | {"stdin": "{n}", "parameters": {"n": "integer"}}]}))
    Path("in.jsonl").write_text('{"n": 1}\n{"n": 2}\n')
    ask = ("need", "log", "--id", "log/log", "--providers", "p.json", "--no-acquire")
    assert cap("approvals", "approve", cap(*ask, "--input", {"n": 1}).json["approval"]["id"], "--yes").code == 0
    assert cap(*ask, "--each", "in.jsonl").code != 0
    assert not Path("log.txt").exists() or Path("log.txt").read_text() == "1"
