"""One resolver for many callers."""

import contextvars
import getpass
from concurrent.futures import ThreadPoolExecutor

import pytest

from capability import CapabilityError, Resolver

USERS = ["alice", "bob", "carol"]
REFUND = {"id": "app/refund", "input": {"customer": 42, "cents": 500}, "key": "k"}


def at_once(work):
    with ThreadPoolExecutor(3) as threads:
        return list(threads.map(work, USERS))


def test_three_users_of_the_service_share_no_approval_key_result_or_budget(service, run):
    asked = at_once(lambda user: service(user, "/need", **REFUND)["approval"]["id"])
    assert len(set(asked)) == 3
    assert service("bob", "/approve", id=asked[0])["error"]["code"] == "PERMISSION_DENIED"
    service("dana", "/approve", id=asked[0], reason="damaged")
    replies = at_once(lambda user: service(user, "/need", **REFUND))
    assert [one["status"] for one in replies] == ["executed", "approval_required", "approval_required"]
    receipt = replies[0]["receipt"]
    assert (receipt["caller"], receipt["labels"]) == ("alice", {"customer": "42"})
    assert (receipt["approval"]["approver"], receipt["approval"]["reason"]) == ("dana", "damaged")
    assert service("alice", "/need", **REFUND)["receipt"] == receipt
    assert service("bob", "/need", **REFUND)["status"] == "approval_required"
    assert service.refunds == [(42, 500)]

    earlier = {"id": "app/refunded", "input": {"customer": {"$result": receipt["receiptId"], "pointer": "/customer"}}}
    own, *others = at_once(lambda user: service(user, "/need", **earlier))
    assert own["result"] == 500
    assert [one["error"]["code"] for one in others] == ["NOT_FOUND"] * 2

    read = {"id": "app/refunded", "input": {"customer": 7}}
    assert [service("carol", "/need", **read) for _ in range(21)][-1]["error"]["code"] == "BUDGET_EXCEEDED"
    assert service("bob", "/need", **read)["status"] == "executed"
    assert [one["caller"] for one in run("receipts", "list", "--status=refused")["receipts"]] == ["carol"]


def test_a_named_task_and_a_denial_belong_to_one_caller(shop):
    one = shop(max_calls=1, task="t")
    one.approvals.deny(one.refund(caller="alice").approval.id, by="dana")
    assert one.refund(caller="alice", approved=True).status == "unresolved"
    assert one.refund(caller="bob", approved=True).status == "executed"
    with pytest.raises(CapabilityError, match="1 calls"):
        shop(max_calls=1, task="t").refund(caller="bob", approved=True)
    assert one.refund(approved=True).receipt.caller == getpass.getuser()


def test_one_caller_cannot_push_out_the_results_of_another(shop, monkeypatch):
    monkeypatch.setattr("capability._model.limits.KEPT_RESULTS", 4)
    one = shop()
    first = one.refund(caller="alice", approved=True).receipt.receipt_id
    for _ in range(6):
        one.refund(caller="bob", approved=True)
    assert one.refund({"$result": first, "pointer": "/number"}, caller="alice", approved=True).status == "executed"


def test_a_remembered_script_and_a_journal_belong_to_one_caller(shop):
    one, terms = shop(), {"input": {}, "execute": True, "approved": True}
    one.need("zq count", script="def run(): return 7", remember=True, caller="alice", **terms)
    assert one.need("zq count", caller="alice", **terms).result == 7
    assert {one.need("zq count", caller=other, **terms).result for other in ("bob", None)} == {None}

    script = '# /// script\n# [tool.capability]\n# tools = ["app/refund"]\n# ///\n'
    script += 'from capability.script import call\ncall("app/refund", {"customer": 1})\n1 / 0'
    for caller in ("alice", "bob", "alice"):
        assert one.need("zq pay", script=script, caller=caller, **terms).status == "failed"
    assert one.sent == [1, 1]


def test_consent_settles_the_waiting_request(shop):
    one = shop()
    own, others = (one.refund(caller=name).approval.id for name in ("alice", "bob"))
    assert one.refund(intent="pay it back", caller="alice", approved=True).status == "executed"
    assert [request.id for request in one.approvals.list()] == [others]
    with pytest.raises(CapabilityError, match="already used"):
        one.approvals.approve(own, by="dana")


def test_named_approvers_never_approve_their_own_call(shop):
    earlier = shop()
    earlier.approvals.approve(earlier.refund(caller="dana").approval.id, by="mallory")
    one = shop(policy={"approvers": ["dana", "erin"]})
    request = one.refund(caller="dana", approved=True).approval
    with pytest.raises(CapabilityError, match="dana may not approve"):
        one.approvals.approve(request.id, by="dana")
    one.approvals.approve(request.id, by="erin")
    assert one.refund(caller="dana").receipt.approval.approver == "erin"


def test_policy_applies_to_a_functions_access_and_a_refusal_has_a_receipt(shop, run):
    one = shop(policy={"deny": ["access:write"], "record": ["customer"]})
    assert one.refund(caller="alice", approved=True).status == "unresolved"
    [refusal] = run("receipts", "list", "--label", "customer=42")["receipts"]
    assert (refusal["status"], refusal["caller"], refusal["capability"]["id"]) == ("refused", "alice", "app/refund")
    assert "access:write" in refusal["error"]["message"]
    assert not one.sent


def test_an_async_function_sees_the_callers_context_variables():
    user = contextvars.ContextVar("user")
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=[])
        async def who() -> str:
            return user.get()

        user.set("alice")
        assert resolver.need("who", id="app/who", input={}, execute=True).result == "alice"


@pytest.mark.parametrize("terms", [{"caller": ""}, {"caller": "a\nb"}, {"caller": 7}, {"labels": {"a": None}}])
def test_a_name_that_is_not_usable_is_refused(shop, terms):
    with pytest.raises(CapabilityError, match="not usable"):
        shop().refund(approved=True, **terms)


def test_an_audit_is_one_command_whose_answer_exports_and_verifies(shop, run, tmp_path):
    one = shop(policy={"record": ["customer"]})
    one.approvals.approve(one.refund(caller="zoë").approval.id, by="dana")
    wanted = one.refund(caller="zoë", labels={"ticket": 9}).receipt
    one.refund(420, caller="zoë", labels={"ticket": 42}, approved=True)
    one.refund(caller="bob", approved=True)
    question = "--label", "customer=42", "--caller", "zoë", "--since", wanted.started_at
    assert run("receipts", "list", *question)["receipts"] == [wanted.document()]
    assert run("receipts", "list", "--approver", "dana")["receipts"] == [wanted.document()]
    assert run("receipts", "list", "--until", wanted.started_at)["receipts"] == []
    run("receipts", "export", *question, "--out", tmp_path / "answer")
    assert run("receipts", "verify", tmp_path / "answer")["verified"] == 1


def test_what_one_caller_rejects_still_serves_the_others(shop):
    one, terms = shop(), {"input": {}, "execute": True, "approved": True}
    for caller in ("alice", "bob"):
        call = one.need("zq count", script="def run(): return 7", remember=True, caller=caller, **terms).call
    assert one.need("zq count", reject=call, caller="bob", **terms).result is None
    assert one.need("zq count", caller="alice", **terms).result == 7
