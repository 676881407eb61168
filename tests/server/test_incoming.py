"""What a client sends is bounded as it arrives, and its refusal names the limit."""

import json
from pathlib import Path

import httpx
import pytest
from support.http import Response, Server

CALL = '"method":"tools/call","params":{"name":"capability_need","arguments":{"id":"office/send_email",%s}}'


def test_a_long_line_is_refused_by_its_id_without_being_held(spawn):
    wire = spawn().start()
    start, end = (CALL % '"input":"|"').split("|")
    for id, before, after in ((1, '"id":1,', ""), ("last", "", ',"jsonrpc":"2.0","id":"last"')):
        wire.process.stdin.write("{" + before + start)
        for _ in range(400 if id == 1 else 66):
            wire.process.stdin.write("x" * 2**20)
        wire.write(end + after + "}")
        assert "limit of 64 MiB" in wire.reply(id)["error"]["message"]
    wire.send("ping", 2)
    assert wire.reply(2)["result"] == {}
    peak = Path(f"/proc/{wire.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    assert int(peak) < 350 * 1024


def test_arguments_keep_every_digit_or_are_refused_with_the_cause(spawn, policy):
    wire = spawn(policy(allow=["source:office"])).start()
    values = {"digits": "123456789012345678901234567890", "100 levels": "[" * 5000 + "]" * 5000, "Unicode": '"\\ud83d"'}
    for id, value in values.items():
        wire.write(f'{{"jsonrpc":"2.0","id":"{id}",' + CALL % f'"execute":true,"input":{{"n":{value}}}' + "}")
    assert wire.document("digits")["result"] == {"n": int(values["digits"])}
    assert all(cause in wire.reply(cause)["error"]["message"] for cause in ("100 levels", "Unicode"))


def test_a_long_body_is_refused_by_the_name_of_its_limit(listen):
    url, token = listen()
    pieces = (b" " * 2**20 for _ in range(66))
    reply = httpx.post(url, content=pieces, headers={"Authorization": f"Bearer {token}"}, trust_env=False)
    assert reply.status_code == 413 and "limit of 64 MiB" in reply.json()["error"]["message"]


@pytest.mark.anyio
@pytest.mark.parametrize("header", ["location", "www-authenticate"])
async def test_an_allowed_registry_leads_to_no_other_host(connect, header):
    with Server() as other, Server() as registry:
        status, text = (307, other.url) if header == "location" else (401, f'Bearer realm="{other.url}"')
        registry.default = Response(status=status, headers={header: text})
        async with connect("--allow-host", registry.url) as agent:
            reply = await agent.need(query="run it", packages=[f"oci:127.0.0.1:{registry.port}/a/b:1"])
    assert registry.requests and other.requests == []
    assert f"--allow-host 127.0.0.1:{other.port}" in json.dumps(reply)


@pytest.mark.anyio
async def test_an_allowed_git_server_leads_to_no_other_host(connect):
    with Server() as other, Server() as server:
        server.default = lambda request: Response(status=302, headers={"location": other.url + request.target})
        async with connect("--allow-host", server.url) as agent:
            await agent.need(query="run it", packages=[f"github:{server.url}/a/b.git"])
    assert server.requests and other.requests == []
