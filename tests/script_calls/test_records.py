"""What the receipts, lists and gaps say afterwards of runs that did not simply succeed."""

import json
from contextlib import closing
from functools import partial

import pytest
from click.testing import CliRunner
from opentelemetry.sdk.trace import TracerProvider

from capability import Resolver
from capability._cli.gaps import gaps
from capability._cli.receipts import receipts
from capability._dashboard.runs import Runs
from capability._model.receipt import Failure
from capability._store import Store
from capability._system.traces import Span

SEND = "tool:mail/send_reminder"


def told(command, *words):
    return CliRunner().invoke(command, words, catch_exceptions=False).stdout


def listed(*words):
    return json.loads(told(receipts, "list", *words))


@pytest.fixture
def store(home):
    with closing(Store(home)) as store:
        yield store


def test_a_gap_that_a_tool_has_met_goes_to_the_end_until_it_comes_up_again():
    def met():
        return [(gap["intent"][:4], gap.get("met")) for gap in json.loads(told(gaps))["gaps"]]

    with Resolver(acquire=False) as bare, Resolver(acquire=False) as equipped:
        for intent in ("fold a crane!", "fold a crane!", "bake bread"):
            bare.need(intent)

        @equipped.register(effects=[])
        def fold_a_crane():
            "Fold a crane."

        done = equipped.need("Fold a crane", execute=True, approved=True)
        assert met() == [("bake", None), ("fold", done.binding.id)]
        bare.need("fold a crane")
        assert met() == [("fold", None), ("bake", None)]


class Killed(BaseException):
    pass


def cut_off(run, monkeypatch):
    """Leave the store as a kill does, with no receipt for any call that was under way."""

    def kill(*args):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr("capability._run.recorder.Recorder.record", kill)
        run()


def test_a_write_that_was_settled_as_done_is_a_step(shop, resolver, approvals, store, monkeypatch):
    own, text = resolver(SEND), shop.script('[call("mail/send_reminder", {"order": n}) for n in (1, 2)]')
    shop.trouble("dies", 2)
    cut_off(lambda: own.script(text), monkeypatch)
    first = approvals("settle", approvals("list")["uncertain"][0]["id"], "--done")["id"]
    second = approvals("settle", own.script(text).error.details["calls"][0]["id"], "--done")["id"]
    resumed = own.script(text).receipt
    assert (resumed.status, resumed.steps, shop.seen) == ("succeeded", (first, second), [1, 2])

    lines = told(receipts, "show", resumed.receipt_id, "--tree").splitlines()
    assert "mail/send_reminder  settled as done" in lines[1] and "mail/send_reminder  UNCERTAIN" in lines[2]
    rows = Runs(store).one(resumed.receipt_id, {"only": "writes"})["steps"]["rows"]
    assert [(row["id"], row["earlier"]) for row in rows] == [(first, True), (second, True)]


@pytest.mark.parametrize("rule", [{"deny": ["access:external_write"]}, {"max_calls": 1}, {"deny": ["source:mcp"]}])
def test_a_refused_call_is_a_step_of_its_script(shop, resolver, rule):
    failed = resolver(SEND, **rule).script(shop.script('call("mail/send_reminder", {"order": 1})')).receipt
    [refused] = listed("--status", "refused")["receipts"]
    assert (failed.steps, refused["metadata"]) == ((refused["receiptId"],), {"parent": failed.receipt_id})


def test_a_call_that_was_cut_off_is_a_step_of_its_script(shop, resolver, store, monkeypatch):
    cut_off(lambda: resolver(SEND).script(shop.script('call("mail/send_reminder", {"order": 1})')), monkeypatch)
    call, script = sorted(listed()["unfinished"], key=lambda one: one["capability"]["id"])
    assert call["metadata"] == {"parent": script["receiptId"]}
    assert [row["id"] for row in Runs(store).one(script["receiptId"], {})["steps"]["rows"]] == [call["receiptId"]]


def test_old_calls_that_were_cut_off_leave_the_list_and_only_harmless_ones_are_forgotten(store, monkeypatch):
    def unfinished(*words):
        return sorted(one["intent"] for one in listed(*words)["unfinished"])

    with Resolver(acquire=False) as own:

        @own.register(effects=["email.send"])
        def send_it():
            "Send."

        send = partial(own.need, "send", execute=True, approved=True)
        cut_off(send, monkeypatch)
        cut_off(partial(own.need, "add", script="1 + 1", execute=True, approved=True), monkeypatch)
        send(), send()
    assert (unfinished("--limit", "1"), unfinished("--search", "add")) == (["add", "send"], ["add"])
    for id, trace in store.documents.all("attempt").items():
        store.documents.put("attempt", id, trace | {"startedAt": "2020-01-01T00:00:00.000Z"})
    assert (unfinished("--limit", "1"), unfinished("--limit", "0")) == ([], ["send"])


def test_a_run_that_paused_for_approval_is_no_failure(shop, resolver, store):
    paused = resolver().script(shop.script('call("mail/send_reminder", {"order": 1})')).receipt
    assert paused.status == "failed"  # as receipt 2.0 has it
    for status, ids in (("failed", []), ("paused", [paused.receipt_id])):
        assert [one["receiptId"] for one in listed("--status", status)["receipts"]] == ids
        assert [row["id"] for row in Runs(store).listed({"status": status})["rows"]] == ids
    assert told(receipts, "show", paused.receipt_id, "--tree").split()[2] == "paused"


def test_the_span_of_a_run_that_paused_is_no_error():
    span = TracerProvider().get_tracer("test").start_span("call")
    Span(span).ended("receipt_1", Failure(code="APPROVAL_REQUIRED", message="It asks."))
    assert (span.status.is_ok, span.attributes["capability.status"]) == (True, "approval_required")
