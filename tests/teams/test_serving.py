"""One HTTP server for many callers."""

import asyncio
import json
import subprocess
import sys
from contextlib import AsyncExitStack

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client
from support.scripted_server import Scripted, tool

USERS = ["alice", "bob", "carol"]


@pytest.fixture
def url(tmp_path):
    entry = Scripted(tmp_path / "shop", [tool("refund")]).entry("shop")
    (tmp_path / "providers.json").write_text(json.dumps({"providers": [entry]}))
    flags = [
        "--port=0",
        "--max-calls=1",
        "--no-acquire",
        "--result-chars=2000",
        f"--providers={tmp_path}/providers.json",
    ]
    with subprocess.Popen([sys.executable, "-m", "capability", "mcp-serve", *flags], stdout=subprocess.PIPE) as server:
        try:
            text = b""
            while not text.endswith(b"}\n"):
                text += server.stdout.readline() or pytest.fail("The server ended.")
            yield json.loads(text)["url"]
        finally:
            server.terminate()


def test_three_tokens_share_no_approval_key_result_or_budget(url, run, cap, home):
    tokens = {name: run("token", "add", name)["token"] for name in USERS}
    assert cap("context", "create", "europe").code == 0
    tokens["erik"] = run("token", "add", "erik", "--context", "europe")["token"]
    tokens["owner"] = (home / "mcp.token").read_text().strip()
    refund = {"id": "shop/refund", "input": {"note": "private " * 600}, "execute": True, "idempotencyKey": "k"}

    async def journey():
        async with AsyncExitStack() as stack:
            clients = {}
            for name, token in tokens.items():
                http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
                transport = streamable_http_client(url, http_client=await stack.enter_async_context(http))
                clients[name] = await stack.enter_async_context(mcp.Client(transport))

            async def need(name, **arguments):
                return (await clients[name].call_tool("capability_need", arguments)).structured_content

            async def everyone(**arguments):
                return await asyncio.gather(*(need(name, **arguments) for name in USERS))

            asked = [reply["approval"]["id"] for reply in await everyone(**refund)]
            cap("approvals", "approve", asked[0])
            done, *others = await everyone(**refund)
            assert [one["status"] for one in (done, *others)] == ["executed", *["approval_required"] * 2]
            receipt = done["receipt"]["receiptId"]
            for handle in (receipt, done["handle"]):
                found = [reply.get("error", {}).get("code") for reply in await everyone(handle=handle)]
                assert found == [None, "NOT_FOUND", "NOT_FOUND"]
            for name in ("bob", "owner"):
                taken = await need(name, id="shop/refund", input={"note": {"$result": receipt}}, execute=True)
                assert taken["error"]["code"] == "NOT_FOUND"
            cap("approvals", "approve", asked[1])
            assert (await need("bob", **refund))["receipt"]["receiptId"] != receipt  # though alice's budget is spent
            assert (await need("erik", **refund))["error"]["code"] == "NOT_FOUND"
            assert (await need("erik", **refund, context="default"))["error"]["code"] == "PERMISSION_DENIED"

    asyncio.run(journey())
    assert [one["caller"] for one in run("receipts", "list")["receipts"]] == ["bob", "alice"]
    with httpx2.Client(trust_env=False) as http:

        def post(name, **headers):
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
            headers |= {"Authorization": f"Bearer {tokens[name]}", "Accept": "application/json, text/event-stream"}
            return http.post(
                url, json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}, headers=headers
            )

        assert http.get(url.replace("/mcp", "/health")).json() == {"ok": True}
        assert post("bob", **{"mcp-session-id": post("alice").headers["mcp-session-id"]}).status_code == 404
        run("token", "revoke", "alice")
        assert [post(name).status_code for name in ("alice", "bob")] == [401, 200]
    log = (home / "requests.log").read_text()
    assert {*USERS} < {json.loads(line)["caller"] for line in log.splitlines()}
    assert "private" not in log
    assert not any(tokens["bob"].encode() in path.read_bytes() for path in home.iterdir() if path.is_file())
