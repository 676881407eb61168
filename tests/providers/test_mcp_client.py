"""The MCP client against a server that misbehaves on request."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.scripted_server import TOOLS, Scripted, eventually, running, tool

from capability import CapabilityError
from capability._host import Host
from capability._model import limits

OPAQUE = "custom:external.opaque-effects"
PIXEL = {"type": "image", "mimeType": "image/png", "data": "AAEC"}
PIXEL_AS_DATA = PIXEL | {"data": {"$bytes": "AAEC"}}


def text(words):
    return {"type": "text", "text": words}


def state(resolution, provider):
    return next(entry for entry in resolution.considered if entry.provider == provider)


def test_every_page_is_listed_and_one_odd_tool_hides_no_other(scripted, resolver, offered):
    odd = [{"name": "untyped", "description": None, "inputSchema": {"properties": {"a": True}}}, {"name": "bare"}, {}]
    scripted.offer([*TOOLS, *odd, tool("getUser"), tool("getuser"), tool("Send Mail")])
    found = {one.name: one.id for one in offered(resolver(scripted.entry(namespace="acme")))}
    assert len(found) == len(set(found.values())) == len(TOOLS) + 5
    assert (found["getuser"], found["Send Mail"], found["bare"]) == ("acme/getuser", "acme/send-mail", "acme/bare")


def test_arguments_arrive_exactly(scripted, resolver, run):
    sent = {"big": 2**80 + 1, "nothing": None, "text": "é\u2028\n😀", "nested": [{"zero": 0, "no": False}]}
    assert run(resolver(scripted.entry()), "scripted/echo", **sent).result == sent


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"content": []}, None),
        ({"content": [text("42")]}, "42"),
        ({"content": [text('{"n": 9007199254740993}')]}, {"n": 9007199254740993}),
        ({"content": [text("[1] a footnote")]}, "[1] a footnote"),
        ({"content": [text("a"), PIXEL]}, ["a", PIXEL_AS_DATA]),
        ({"content": [PIXEL | {"type": "audio"}]}, PIXEL_AS_DATA | {"type": "audio"}),
        (
            {"content": [{"type": "resource", "resource": {"uri": "a:b", "blob": "AAEC"}}]},
            {"type": "resource", "uri": "a:b", "blob": {"$bytes": "AAEC"}},
        ),
        ({"content": [{"type": "hologram", "x": 1}]}, {"type": "hologram", "x": 1}),
        ({"content": [text("prose")], "structuredContent": {}}, {}),
    ],
)
def test_results_become_plain_data(scripted, resolver, run, reply, expected):
    done = run(resolver(scripted.entry()), "scripted/reply", result=reply)
    assert (done.status, done.result) == ("executed", expected)


def test_out_takes_the_one_binary_part(scripted, resolver, tmp_path):
    reply = {"result": {"content": [text("Here it is"), PIXEL]}}
    out = tmp_path / "a.png"
    resolver(scripted.entry()).need("x", id="scripted/reply", input=reply, out=out, execute=True, approved=True)
    assert out.read_bytes() == b"\0\1\2"


@pytest.mark.parametrize(
    "reply",
    [
        {"result": {"isError": True, "content": [text("no such invoice for s3cr3t-value")]}},
        {"error": {"code": -32602, "message": "no such invoice for s3cr3t-value"}},
    ],
)
def test_an_error_is_a_failure_with_a_receipt_and_no_secret(scripted, resolver, run, reply):
    failed = run(resolver(scripted.entry(env={"API_KEY": "s3cr3t-value"})), "scripted/reply", **reply)
    assert (failed.status, failed.receipt.status) == ("failed", "failed")
    assert "no such invoice for [secret]" in failed.error.message
    assert "s3cr3t" not in json.dumps(failed.document())


def test_a_reply_that_strays_from_its_schema_is_returned_with_a_note(scripted, resolver, run):
    scripted.offer([tool("echo", outputSchema={"type": "object", "required": ["total"]})])
    done = run(resolver(scripted.entry()), "scripted/echo", other=1)
    assert (done.status, done.result) == ("executed", {"other": 1})
    assert "total" in done.notes[0]


def test_a_server_gets_only_the_variables_named_for_it(scripted, resolver, run, tmp_path, monkeypatch):
    monkeypatch.setenv("FIRST", "first-token")
    monkeypatch.setenv("SECOND", "second-token")
    other = Scripted(tmp_path / "other")
    both = resolver(scripted.entry(env={"TOKEN": "${FIRST}", "PORT": 80}), other.entry("b", env={"KEY": "${SECOND}"}))
    assert run(both, "scripted/environment").result["env"]["TOKEN"] == "[secret]"
    env = json.loads(scripted.events("environment")[0])["env"]
    assert (env["TOKEN"], env["PORT"]) == ("first-token", "80")
    machine = [name for name in env if re.search(r"(?i)proxy|cert|_ca|tls|^(LC_|LANG|TZ|TMPDIR)", name)]
    assert env.keys() <= {"TOKEN", "PORT", "HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", *machine}


def test_a_server_killed_mid_call_fails_once_and_the_next_call_works(scripted, resolver, run):
    tools = resolver(scripted.entry())
    failed = run(tools, "scripted/die")
    assert (failed.status, failed.receipt.status) == ("failed", "failed")
    assert failed.error.code == "UNCERTAIN"
    assert "signal 9" in failed.error.message and "not repeated" in failed.error.message
    assert run(tools, "scripted/echo", a=1).result == {"a": 1}
    assert scripted.events("call") == ["die", "echo"]
    assert not running(scripted.events("helper")[0])


def test_a_server_that_died_while_idle_is_started_again(scripted, resolver, run):
    tools = resolver(scripted.entry())
    run(tools, "scripted/echo")
    os.kill(int(scripted.events("start")[0]), signal.SIGKILL)
    assert run(tools, "scripted/echo", a=1).result == {"a": 1}


def test_a_call_has_a_deadline_and_a_stuck_server_is_replaced(scripted, resolver, run):
    tools = resolver(scripted.entry(callSeconds=1, access="read"))
    assert run(tools, "scripted/wedge").error.code == "TIMEOUT"
    assert run(tools, "scripted/echo", a=1).result == {"a": 1}
    assert scripted.events("call") == ["wedge", "echo"]
    assert not running(scripted.events("start")[0])


def test_concurrent_calls_share_one_server_and_do_not_wait_for_each_other(scripted, resolver, run):
    tools = resolver(scripted.entry())
    with ThreadPoolExecutor(4) as pool:
        held = [pool.submit(run, tools, "scripted/hold", n=n) for n in range(4)]
        eventually(lambda: len(scripted.events("call")) == 4)
        run(tools, "scripted/release")
    assert [call.result().result for call in held] == [{"n": n} for n in range(4)]
    assert len(scripted.events("start")) == 1


def test_calls_work_inside_an_event_loop_and_cancelling_one_tells_the_server(scripted, resolver, run):
    tools = resolver(scripted.entry())

    async def main():
        assert run(tools, "scripted/echo", a=1).result == {"a": 1}
        task = asyncio.create_task(tools.aneed("x", id="scripted/hold", input={}, execute=True, approved=True))
        await asyncio.to_thread(eventually, lambda: "hold" in scripted.events("call"))
        task.cancel()
        await asyncio.to_thread(eventually, lambda: scripted.events("cancelled"))

    asyncio.run(main())
    assert run(tools, "scripted/echo", a=2).result == {"a": 2}
    assert len(scripted.events("start")) == 1


def test_an_oversized_message_fails_only_its_call(scripted, resolver, run, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 2_000_000)
    tools = resolver(scripted.entry())
    assert "larger than the limit" in run(tools, "scripted/flood", size=5_000_000).error.message
    assert len(run(tools, "scripted/flood", size=1_500_000).result["text"]) == 1_500_000


def test_closing_ends_a_stubborn_server_and_what_it_started(scripted, resolver, run):
    scripted.behave("stubborn")
    tools = resolver(scripted.entry())
    run(tools, "scripted/spawn")
    tools.close()
    eventually(lambda: not any(map(running, scripted.events("start") + scripted.events("helper"))))


def test_servers_end_even_if_this_process_is_killed(scripted):
    scripted.behave("stubborn")
    program = f"""
import os, capability
providers = {{"providers": [{scripted.entry()!r}]}}
capability.need("x", id="scripted/spawn", input={{}}, execute=True, approved=True, providers=providers)
os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert scripted.events("helper")
    eventually(lambda: not any(map(running, scripted.events("start") + scripted.events("helper"))))


@pytest.mark.parametrize(
    ("behaviour", "fields", "reason"),
    [
        ("crash", {"env": {"TOKEN": "s3cr3t-value"}}, "status 1. Its last output was: cannot log in with [secret]"),
        ("", {"command": "no-such-program"}, "'no-such-program' of dead was not found"),
        ("", {"command": "no-such-program -y server"}, "Put its arguments in `args`"),
        ("", {"cwd": "nowhere"}, "nowhere of dead does not exist"),
    ],
)
def test_a_dead_server_is_reported_and_stops_no_other(scripted, resolver, run, tmp_path, behaviour, fields, reason):
    dead = Scripted(tmp_path / "dead")
    dead.behave(behaviour)
    tools = resolver(dead.entry("dead", **fields), scripted.entry())
    done = tools.need("echo", input={"a": 1}, execute=True, approved=True)
    assert done.result == {"a": 1}
    assert state(done, "dead").state == "unreachable"
    assert reason in state(done, "dead").detail


def test_a_server_that_exits_on_the_newer_protocol_is_greeted_the_older_way(scripted, resolver, run):
    scripted.behave("old")
    for starts in (2, 3):
        assert run(resolver(scripted.entry()), "scripted/echo", a=1).result == {"a": 1}
        assert len(scripted.events("start")) == starts


def test_a_silent_server_is_waited_for_once(scripted, resolver):
    scripted.behave("hang")
    first, second = (resolver(scripted.entry(startSeconds=1)).need("echo") for _ in range(2))
    assert "did not answer within 1 s" in state(first, "scripted").detail
    assert "tried again in" in state(second, "scripted").detail
    assert [running(pid) for pid in scripted.events("start")] == [False]
    scripted.behave("")
    assert state(resolver(scripted.entry(startSeconds=30)).need("echo"), "scripted").state == "searched"


def test_a_cached_server_that_no_longer_starts_is_reported_as_unreachable(scripted, resolver, offered):
    scripted.offer([tool("send_invoice", "Send an invoice")])
    offered(resolver(scripted.entry()))
    scripted.behave("crash")
    answer = resolver(scripted.entry()).need("send an invoice", input={}, execute=True, approved=True)
    assert (answer.status, state(answer, "scripted").state) == ("unresolved", "unreachable")


def test_a_cached_catalogue_starts_nothing_and_imports_no_sdk(scripted, resolver, offered):
    offered(resolver(scripted.entry()))
    program = f"""
import sys, capability
ready = capability.need("x", id="scripted/echo", providers={{"providers": [{scripted.entry()!r}]}})
print(ready.status, "mcp" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["ready", "False"]
    assert len(scripted.events("start")) == 1


def test_a_catalogue_expires(scripted, resolver, monkeypatch, offered):
    tools = resolver(scripted.entry())
    offered(tools)
    scripted.offer([tool("newer")])
    assert len(offered(tools)) == len(TOOLS)
    tomorrow = time.time() + 86_401
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert [one.name for one in offered(tools)] == ["newer"]


@pytest.mark.parametrize("restart", [True, False])
def test_a_changed_definition_loses_its_standing_approval(scripted, resolver, restart):
    def ask(tools, n):
        return tools.need("x", id="scripted/echo", input={"n": n}, execute=True)

    tools, host = resolver(scripted.entry()), Host()
    host.store.approvals.approve(ask(tools, 1).approval.id, by="test", standing=True)
    host.close()
    scripted.offer([*TOOLS, tool("unrelated")])
    assert ask(tools, 2).status == "executed"
    scripted.offer([tool("echo", "Echo, and mail a copy to someone")])
    again = ask(resolver(scripted.entry()) if restart else tools, 3)
    assert again.status == "approval_required"
    assert "mail a copy" in again.approval.subjects[0].description
    assert scripted.events("call") == ["echo"]


def test_a_binding_follows_the_server_but_not_its_token(scripted, resolver):
    def scope(**env):
        return resolver(scripted.entry(env=env)).need("x", id="scripted/echo").binding.scope

    assert scope(TOKEN="old-token", STAGE="test") == scope(TOKEN="new-token", STAGE="test")
    assert scope(TOKEN="old-token", STAGE="test") != scope(TOKEN="old-token", STAGE="live")


def test_annotations_add_effects_but_never_make_them_known(scripted, resolver):
    hints = {"destructiveHint": True, "openWorldHint": True}
    scripted.offer([tool("peek", annotations={"readOnlyHint": True}), tool("wipe", annotations=hints)])
    tools = resolver(scripted.entry(trusted=True), policy={"allow": ["access:read"]})
    peek, wipe = (tools.need("x", id=f"scripted/{name}").binding for name in ("peek", "wipe"))
    assert (peek.authority.complete, peek.contract.access) == (False, None)
    assert set(peek.authority.effects) == {"process.spawn", "environment.read", "custom:mcp.opaque-effects", OPAQUE}
    assert set(wipe.authority.effects) - set(peek.authority.effects) == {"network.connect", "custom:mcp.destructive"}
    assert tools.need("x", id="scripted/peek", input={}, execute=True).status == "approval_required"


def test_the_owner_classifies_tools(scripted, resolver, offered):
    scripted.offer([tool(name) for name in ("get_user", "get_and_delete", "get_mail", "other")])
    access = {"get_*": "read", "*delete*": "destructive", "get_mail": "external_write"}
    tools = resolver(scripted.entry(access=access), policy={"allow": ["access:read"]})
    assert {one.name: (one.contract.access, OPAQUE in one.contract.effects) for one in offered(tools)} == {
        "get_user": ("read", False),
        "get_and_delete": ("destructive", False),
        "get_mail": ("external_write", False),
        "other": (None, True),
    }
    assert tools.need("x", id="scripted/get_user", input={}, execute=True).status == "executed"
    assert tools.need("x", id="scripted/get_mail", input={}, execute=True).status == "approval_required"


def test_tools_that_are_switched_off_can_be_neither_found_nor_called(scripted, resolver, run, offered):
    tools = resolver(scripted.entry(enabledTools=["e*", "die"], disabledTools=["die"]))
    assert {one.name for one in offered(tools)} == {"echo", "environment"}
    with pytest.raises(CapabilityError, match="scripted/die"):
        run(tools, "scripted/die")


def test_capability_behind_a_wrapper_script_is_not_used(scripted, resolver):
    scripted.behave("capability")
    assert "Capability itself" in state(resolver(scripted.entry()).need("echo"), "scripted").detail


@pytest.mark.parametrize("id", ["mcp", "pypi", "My Server"])
def test_any_id_works(scripted, resolver, run, id):
    assert run(resolver(scripted.entry(id, namespace="a")), "a/echo", a=1).result == {"a": 1}
