"""An approval covers what was shown, a denial is the answer, and neither keeps more than it must."""

import json
import sys
import time

import pytest
from support.wheels import build_wheel

from capability import CapabilityError, Resolver
from capability._run.requests import describe

INVOICE = {"input": {"amount": 5}, "execute": True}
SHOUT = 'def shout(text):\n    """Make text upper case."""\n    return text.upper()\n'


def command(id, description, *args, access="write", program="printf", **more):
    entry = {"type": "command", "id": id, "description": description, "command": program, "args": list(args)}
    return entry | {"parameters": {"text": "string"}, "access": access, **more}


ECHO = {"providers": [command("echo", "Repeat some text", "%s", "{text}", access="read")]}


def echo(resolver, **more):
    return resolver.need("repeat some text", id="echo/echo", input={"text": "new"}, execute=True, **more)


def stored(home):
    return b"".join(path.read_bytes() for path in home.glob("store*"))


def test_a_request_for_a_stored_chain_lists_every_step():
    with Resolver(providers=ECHO, acquire=False) as resolver:
        chain = resolver.need("echo/echo then echo/echo", input={"text": "a"}, execute=True, approved=True)
        asked = resolver.need("repeat some text", id=chain.binding.id, input={"text": "a"}, execute=True)

    assert ("steps", '["echo/echo","echo/echo"]') in describe(asked.approval)


def test_a_request_says_where_each_file_is_from(resolver, tmp_path):
    (tmp_path / "expected.txt").write_text("x")
    example = ({"amount": 1}, {"$file": str(tmp_path / "expected.txt")})

    approval = resolver.need("create an invoice", examples=[example], **INVOICE).approval

    assert approval.arguments["files"] == [str(tmp_path / "expected.txt")]
    assert "filesystem.read" in approval.effects


@pytest.mark.parametrize("where", ["input", "output"])
def test_a_policy_that_denies_reading_covers_an_examples_files(tmp_path, index, where):
    (tmp_path / "note.txt").write_text("private")
    example = {"input": 1, "output": 1, where: {"$file": str(tmp_path / "note.txt")}}

    with Resolver(policy={"deny": ["filesystem.read"]}) as resolver:
        reply = resolver.need("plural of a noun", examples=[example], execute=True, approved=True)

    assert (reply.status, "denies filesystem.read" in reply.next, index.requests) == ("unresolved", True, [])
    assert "note.txt" not in json.dumps(reply.document())


@pytest.mark.parametrize("rule", ["access:read", "tool:echo/echo", "source:echo"])
def test_allowing_a_tool_does_not_allow_its_out_file(rule, tmp_path):
    with Resolver(providers=ECHO, policy={"allow": [rule]}, acquire=False) as resolver:
        assert echo(resolver).status == "executed"
        assert echo(resolver, out=tmp_path / "out.txt").status == "approval_required"


def test_allowing_reads_does_not_allow_a_tool_that_declares_a_write(open_resolver, billing):
    offers = [offer | {"access": "read"} for offer in billing.discover("")]
    billing.discover = lambda intent: offers

    reply = open_resolver(policy={"allow": ["access:read"]}).need("create an invoice", **INVOICE)

    assert reply.status == "approval_required"


@pytest.mark.parametrize("name", [".mcp.json", "uv.toml", ".git/hooks/pre-commit", "tools/run.py", "format.txt"])
def test_a_file_that_configures_a_tool_always_asks(name, tmp_path, monkeypatch, store):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "format.txt").write_text("mine")
    providers = {
        "providers": [*ECHO["providers"], command("cat", "Show a form", "format.txt", "{text}", program="cat")]
    }
    policy = {"allow": ["access:read", f"out:{tmp_path}/*"]}

    with Resolver(providers=providers, policy=policy, acquire=False) as resolver:
        assert echo(resolver, out="plain.txt").status == "executed"
        assert echo(resolver, out="../beside.txt").status == "approval_required"
        other = echo(resolver, out=".other").approval
        store.approvals.approve(other.id, by="cli", standing=True)
        asked = echo(resolver, out=name)
        assert "can configure a tool" in asked.approval.subjects[0].notices[0]

        store.approvals.approve(asked.approval.id, by="cli")
        assert echo(resolver, out=name).status == "executed"
    assert (tmp_path / name).read_text() == "new"


@pytest.mark.parametrize("link", ["ln -s {elsewhere} {folder}", "mkdir {folder}; ln -s {elsewhere}/log {folder}/log"])
def test_out_does_not_follow_a_link_that_is_made_during_the_call(tmp_path, link):
    folder, elsewhere = tmp_path / "build", tmp_path / "elsewhere"
    folder.mkdir(), elsewhere.mkdir()
    (script := tmp_path / "switch").write_text(
        f"#!/bin/sh\nrmdir {folder}; {link.format(folder=folder, elsewhere=elsewhere)}; printf done"
    )
    script.chmod(0o755)

    with Resolver(providers={"providers": [command("echo", "Switch", "{text}", program=str(script))]}) as resolver:
        reply = echo(resolver, out=folder / "log", approved=True)

    assert list(elsewhere.iterdir()) == []
    assert (reply.status, reply.result, str(folder / "log") in reply.notes[0]) == ("executed", "done", True)


@pytest.mark.parametrize(("returned", "name"), [("None", "a.txt"), ("True", "a.txt"), ("path", "a.txt"), ("'ok'", "b")])
def test_out_is_not_replaced_by_a_mere_report(tmp_path, returned, name):
    wheel = build_wheel(tmp_path, "tidy", f"def tidy(path):\n    return {returned}\n")
    (tmp_path / "a.txt").write_text("text"), (tmp_path / "b").write_bytes(b"\0binary")
    given = {"input": [{"$file": str(tmp_path / "a.txt")}], "out": tmp_path / name}

    with Resolver() as resolver:
        reply = resolver.need("tidy", packages=[wheel], symbol="tidy", execute=True, approved=True, **given)

    assert (reply.status, reply.error.code) == ("failed", "INVALID_OUTPUT")
    assert ((tmp_path / "a.txt").read_text(), (tmp_path / "b").read_bytes()) == ("text", b"\0binary")


def test_no_acquire_runs_no_package_by_any_route(index):
    index.publish("words", SHOUT)
    call = {"input": ["a"], "execute": True, "approved": True}
    with Resolver() as resolver:
        one = resolver.need("shout", packages=["words"], symbol="shout", **call).binding.id
        chain = resolver.need(f"{one} then {one}", **call).binding.id
    index.requests.clear()

    with Resolver(acquire=False) as resolver:
        replies = [resolver.need("shout", id=one, **call), resolver.need("shout", id=chain, **call)]
        replies += [resolver.need(f"{one} then {one}", **call), resolver.need("shout", **call)]

    assert ([reply.status for reply in replies], index.requests) == (["unresolved"] * 4, [])


def test_a_denial_survives_rewording_and_respelling(store):
    paid = []
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=["database.write"])
        def refund(amount: int) -> dict:
            """Refund a payment."""
            paid.append(amount)
            return {"amount": amount + 1}

        store.approvals.deny(resolver.need("refund a payment", **INVOICE).approval.id, by="cli")
        call = {"execute": True, "approved": True}
        again = [
            resolver.need("Refund a payment, please.", id="app/refund", input={"amount": 5}, **call),
            resolver.need("refund a payment", input=[5], **call),
            resolver.need("refund a payment", input={"kwargs": {"amount": 5.0}}, out="result.json", **call),
        ]
        chained = resolver.need("app/refund then app/refund", input={"amount": 4}, **call)

    assert [("a person denied" in reply.next) for reply in again] == [True] * 3
    assert (chained.error.code, paid) == ("PERMISSION_DENIED", [4])


@pytest.mark.parametrize("rule", ["tool:echo/*", "source:echo", "source:command", "process.spawn"])
@pytest.mark.parametrize("intent", ["repeat some text", "repeat some text then text/slugify"])
def test_no_package_is_sought_in_place_of_a_denied_tool(index, rule, intent):
    with Resolver(providers=ECHO, policy={"deny": [rule]}) as resolver:
        reply = resolver.need(intent, input={"text": "a"}, execute=True, approved=True)

    assert (reply.status, "the policy denies" in reply.next, index.requests) == ("unresolved", True, [])


@pytest.mark.parametrize("rule", ["source:app", "source:connector", "source:purge", "tool:app/*"])
def test_a_function_can_be_denied_by_any_name_that_it_shows(rule):
    with Resolver(acquire=False, policy={"deny": [rule]}) as resolver:

        @resolver.register(effects=["database.write"])
        def purge(amount: int) -> None:
            """Purge a customer."""

        assert "the policy denies" in resolver.need("purge a customer", approved=True, **INVOICE).next


@pytest.mark.parametrize(
    "rule",
    [
        "access:writes",
        "tool:echo",
        "source:echo/*",
        "source:ecko",
        "tool:echo/repeat",
        "package:@a/b",
        "source:",
        "tool:e/?",
    ],
)
def test_a_rule_that_can_match_nothing_is_an_error(rule):
    with (
        pytest.raises(CapabilityError, match="can match nothing"),
        Resolver(providers=ECHO, policy={"deny": [rule]}, acquire=False) as resolver,
    ):
        echo(resolver, approved=True)


def test_a_rule_for_a_provider_of_another_set_up_is_no_error():
    with Resolver(providers=ECHO, policy={"deny": ["source:shell", "tool:mail/read"]}, acquire=False) as resolver:
        assert echo(resolver, approved=True).result == "new"


def test_a_refused_batch_item_is_not_signed_as_authorized(resolver, store):
    ability = resolver.need("create an invoice", approved=True).ability
    store.approvals.deny(resolver.need("create an invoice", **INVOICE).approval.id, by="cli")

    refused, unfit, fine = (item.receipt for item in ability.map([{"amount": 5}, {}, {"amount": 6}]))

    assert (refused.error.code, refused.approval, unfit.approval) == ("PERMISSION_DENIED", None, None)
    assert fine.approval.by == "caller"


@pytest.mark.parametrize("ending", ["used", "revoked", "expired", "standing"])
def test_a_spent_approval_keeps_no_arguments(resolver, store, home, ending):
    def ask():
        return resolver.need("create an invoice", input={"amount": 1, "note": "on sick leave " * 900}, execute=True)

    id = ask().approval.id
    assert b"on sick leave" in stored(home)
    if ending == "revoked":
        store.approvals.revoke(id)
    else:
        store.approvals.approve(id, by="cli", standing=ending == "standing", seconds=-1 if ending == "expired" else 60)
        assert ask().result if ending != "expired" else resolver.need("create an invoice", **INVOICE).approval

    assert (store.approvals.get(id).arguments, b"on sick leave" in stored(home)) == ({}, False)


def test_a_receipt_keeps_nothing_of_an_errors_text(home):
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=[])
        def check(card: int) -> None:
            """Check a card."""
            raise ValueError(f"bad card ending {card % 10**6}")

        reply = resolver.need("check a card", input={"card": 4111111987654}, execute=True)

    assert "987654" in reply.error.message
    assert (reply.receipt.error.message, b"987654" in stored(home)) == ("The call failed with ValueError.", False)


def test_other_calls_requests_are_not_read(resolver, store):
    store.approvals.deny(resolver.need("create an invoice", input={"amount": 1}, execute=True).approval.id, by="cli")
    resolver.need("create an invoice", input={"amount": 2}, execute=True)
    store.database.rows("UPDATE approvals SET document = '{}'")  # reading one would now fail

    assert resolver.need("create an invoice", **INVOICE).status == "approval_required"


def test_a_call_by_id_starts_no_other_provider(tmp_path):
    program = f"open({str(tmp_path / 'started')!r}, 'w'); import time; time.sleep(30)"
    stuck = {"type": "mcp", "id": "stuck", "command": sys.executable, "args": ["-c", program]}

    with Resolver(providers={"providers": [stuck, *ECHO["providers"]]}, acquire=False) as resolver:
        assert echo(resolver, approved=True).result == "new"
        assert resolver.need("slug", id="text/slugify", input={"text": "A"}, execute=True).status == "executed"
        time.sleep(0.3)

    assert not (tmp_path / "started").exists()


def test_a_need_in_a_tools_own_words_does_not_wait_out_a_hung_provider(monkeypatch):
    monkeypatch.setattr("capability._model.limits.LATE_PROVIDER_SECONDS", 0.2)
    stuck = {"type": "mcp", "id": "stuck", "command": "sleep", "args": ["60"]}
    greet = {"type": "command", "id": "greet", "description": "Say hello", "command": "echo", "args": ["hello"]}
    start = time.monotonic()
    with Resolver(providers={"providers": [stuck, greet]}, acquire=False) as resolver:
        done = resolver.need("say hello", input={}, execute=True, approved=True)
    assert done.result == "hello\n" and time.monotonic() - start < 25
    assert {one.provider: one.state for one in done.considered}["stuck"] == "unreachable"
