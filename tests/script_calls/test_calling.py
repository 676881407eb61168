"""What `call` and `call_all` reach, and what they give back."""

import json
import sys
import time

import pytest
from support.wheels import build_wheel

from capability import CapabilityError, script
from capability._model import limits

SEND = "tool:mail/send_reminder"


def caught(call):
    return f"try:\n    {call}\nexcept CallError as error:\n    told = [error.code, error.message]\ntold"


def test_each_call_has_its_own_receipt_under_the_scripts(shop, resolver, cap):
    done = resolver(SEND).script(shop.remind)
    assert (done.result, shop.seen) == ({"reminded": 20}, list(shop.LATE))

    lines = cap("receipts", "show", done.receipt.receipt_id, "--tree").stdout.splitlines()
    assert [line.split()[1] for line in lines[1:]] == [step[:16] for step in done.receipt.steps]
    assert [line.split()[2] for line in lines[1:]] == ["shop/list_orders", *["mail/send_reminder"] * 20]
    assert (lines[1][:2], lines[-1][:2]) == ("├─", "└─")
    assert cap("receipts", "verify").json["verified"] == 22


def test_a_tool_that_is_undeclared_unknown_or_denied_gets_a_clear_error(shop, resolver):
    run = resolver(deny=["access:external_write"]).script
    code, message = run(shop.script(caught('call("shop/echo")'), ["shop/list_orders"])).result
    assert code == "UNDECLARED_TOOL" and "'shop/echo' is not among the script's tools (shop/list_orders)" in message
    assert run("from capability.script import *\n" + caught('call("shop/echo")')).result[0] == "UNDECLARED_TOOL"
    assert run(shop.script(caught('call("shop/nothing")'), ["shop/nothing"])).result[0] == "NOT_FOUND"

    denied = run(shop.script('call("mail/send_reminder", {"order": 1})'), approved=True)
    assert "PERMISSION_DENIED" in denied.error.message and "denies access:external_write" in denied.error.message
    assert "line 6" in denied.error.message and shop.seen == []


def test_a_failed_item_stops_no_other_and_the_error_holds_every_outcome(shop, resolver):
    shop.trouble("refuses", 2)
    body = """
try:
    call_all("mail/send_reminder", [{"order": 1}, {"order": 2}, {"oder": 3}, {"order": 4}])
except CallError as error:
    told = [str(error), *(one.message if isinstance(one, CallError) else one for one in error.outcomes)]
told"""
    summary, first, refused, misspelt, last = resolver(SEND).script(shop.script(body)).result
    assert "2 of 4 calls of mail/send_reminder failed. inputs[1]: send_reminder failed: the mailbox" in summary
    assert (first, last, shop.seen) == ({"sent": 1}, {"sent": 4}, [1, 4])
    assert "the mailbox is full" in refused and "It takes {order: int, text?: str}" in misspelt


def test_values_arrive_whole_and_references_stay_data(shop, resolver, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    given = {"a": {"$file": str(tmp_path / "private.txt")}, "b": {"$result": "receipt_1"}, "n": 2**70, "t": "é\n"}
    body = f"""
from concurrent.futures import ThreadPoolExecutor
long = "x" * 3_000_000
with ThreadPoolExecutor(4) as threads:
    numbers = list(threads.map(lambda n: call("shop/echo", {{"n": n}})["n"], range(8)))
[call("shop/echo", {given!r}), call("shop/echo", {{"long": long}}) == {{"long": long}}, numbers]"""
    assert resolver().script(shop.script(body)).result == [given, True, list(range(8))]


def test_whole_gives_what_is_beside_a_result_and_a_first_page_does_not_pass_for_the_list(shop, resolver):
    run = resolver().script
    whole = run(shop.script('call("shop/echo", {"n": 1}, whole=True)')).result
    assert whole["result"] == {"n": 1} and "Prices exclude tax." in json.dumps([whole["content"], whole["notes"]])
    code, message = run(shop.script(caught('call("shop/first_page")'))).result
    assert code == "INCOMPLETE" and "nextCursor: 2" in message
    assert run(shop.script('call("shop/first_page", whole=True)["result"]')).result == {"orders": [1]}


def test_commands_and_the_applications_functions_are_tools_too(shop, resolver):
    shop.configure(
        {
            "type": "command",
            "id": "local",
            "description": "Say one",
            "command": sys.executable,
            "args": ["-c", "print(1)"],
        }
    )
    own = resolver()

    @own.register
    def double(n: int) -> int:
        """Double a number."""
        return 2 * n

    [command] = [one.id for one in own.search("say one") if one.source == "local"]
    text = shop.script(
        f'[call_all("app/double", [{{"n": 2}}, {{"n": 3}}]), call("{command}")]', ["app/double", command]
    )
    doubled, said = own.script(text, approved=True).result
    assert doubled == [4, 6] and "1" in json.dumps(said)


def test_waiting_for_a_tool_is_not_the_scripts_own_time(shop, resolver):
    run, brief = resolver().script, "# seconds = 0.5\n"
    assert run(shop.script('call("shop/echo", {"sleep": 1.7})', header=brief)).result == {"sleep": 1.7}
    late = run(shop.script('call("shop/echo")\nimport time\ntime.sleep(9)', header=brief))
    assert late.error.code == "TIMEOUT" and len(late.receipt.steps) == 1


def test_a_budget_counts_each_call_and_each_second_once(shop, resolver):
    short = resolver(SEND, max_calls=5).script(shop.remind)
    assert "BUDGET_EXCEEDED" in short.error.message and len(shop.seen) == 3

    timed = resolver(task="timed")
    started = time.monotonic()
    assert timed.need("wait", script=shop.script('call("shop/echo", {"sleep": 1})'), execute=True).result
    assert 1 < timed._session.host.store.documents.get("budget", "timed")["seconds"] < time.monotonic() - started


@pytest.mark.parametrize(("limit", "value"), [("SCRIPT_CALLS", 3), ("SCRIPT_RESULTS_BYTES", 500)])
def test_a_script_cannot_catch_the_end_of_its_allowance(shop, resolver, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    body = 'while True:\n    try:\n        call("shop/echo")\n    except BaseException:\n        pass'
    assert resolver().script(shop.script(body)).error.code == "TOO_LARGE"


def test_a_request_that_is_not_one_ends_the_script_and_spares_the_worker(shop, resolver):
    run, channel = resolver().script, "import sys\nask = sys.modules[call.__module__].channel.ask\n"
    for request in ("5", '{"tool": "shop/echo", "inputs": {}}', '{"tool": 1, "inputs": []}'):
        assert run(shop.script(f"{channel}ask({request})")).error.code == "CRASHED"
    assert run(shop.script('call("shop/echo", {"n": 1})')).result == {"n": 1}


def test_the_module_imports_on_the_host_and_calls_nothing_there():
    with pytest.raises(script.CallError, match="only from the process of a script"):
        script.call("shop/echo")
    assert script.now().tzinfo and script.new_id() != script.new_id()


def test_the_channel_works_in_every_sandbox(backend, shop, resolver):
    body = 'long = "x" * 300_000\n[call("shop/echo", {"long": long})["long"] == long for _ in "ab"]'
    assert resolver().script(shop.script(body)).result == [True, True]


def test_it_works_in_a_worker_that_cannot_fork(shop, resolver, tmp_path):
    code = "import threading, time\nthreading.Thread(target=time.sleep, args=(60,), daemon=True).start()"
    wheel = build_wheel(tmp_path, "threaded", {"threaded.py": code})
    text = shop.script('import threaded\ncall_all("shop/echo", [{"n": 1}, {"n": 2}])')
    assert resolver().script(text, packages=[str(wheel)]).result == [{"n": 1}, {"n": 2}]


def test_a_script_never_sees_a_secret_that_a_tool_gives(shop, resolver, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "sesame-opens-the-shop")
    says = {"command": sys.executable, "args": ["-c", "import os; print(os.environ['TOKEN'])"], "access": "read"}
    shop.configure({"type": "command", "id": "leaky", "description": "Tell", "env": {"TOKEN": "${SHOP_TOKEN}"}} | says)
    own = resolver()
    [tool] = [one.id for one in own.search("tell") if one.source == "leaky"]
    backwards = own.script(shop.script(f'str(call("{tool}"))[::-1]', [tool])).result
    assert "[secret]" in backwards[::-1] and "sesame" not in backwards[::-1]


def test_a_script_with_tools_is_no_step_of_a_chain(shop, resolver):
    own = resolver(SEND)
    first = own.script(shop.script('def run(n=0):\n    return call("shop/echo", {"n": n})')).binding.id
    with pytest.raises(CapabilityError, match="can't be a step of a chain"):
        own.need(f"shop/echo then {first}", input={"n": 1}, execute=True)
