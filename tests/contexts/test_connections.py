"""MCP connections in different contexts."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, closing

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from capability._cli import serve
from capability._mcp.protocol import build_server
from capability._mcp.service import Service

pytestmark = pytest.mark.anyio

FLAGS = ["--context", "personal", "--allow-context", "office", "--trust-client-approval"]
HOME, WORK = {"home/play_music", "home/read_diary", "home/environment"}, {"work/create_invoice", "work/environment"}


async def call(client, tool, **arguments):
    return (await client.call_tool(f"capability_{tool}", arguments)).structured_content


async def sees(client, **arguments):
    page = await call(client, "search", query="", **arguments)
    return {card["id"] for card in page["results"] if card["source"] != "native"}


async def run(client, id, **arguments):
    reply = await call(client, "need", id=id, input={}, execute=True, approved=True, **arguments)
    return reply["error"]["code"] if "error" in reply else reply["status"]


@asynccontextmanager
async def in_process(*flags):
    with serve.mcp_serve.make_context("mcp-serve", list(map(str, flags))) as command:
        service = Service(serve._allowances(command.params))
    with closing(service):
        async with mcp.Client(build_server(service)) as client:
            yield client


@pytest.fixture
def over_http(personal, office):
    """Connect to one server, in either protocol era."""
    command, token = [sys.executable, "-m", "capability", "mcp-serve", "--port", "0", *FLAGS], "a-token-for-this-test"
    server = subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "CAPABILITY_MCP_TOKEN": token})
    url = json.loads(b"".join(server.stdout.readline() for _ in range(4)))["url"]

    @asynccontextmanager
    async def connect(mode, query=""):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)
        async with http, mcp.Client(streamable_http_client(url + query, http_client=http), mode=mode) as client:
            yield client

    yield connect
    server.terminate()
    server.communicate()


async def test_connections_to_one_server_see_different_tools_and_secrets(over_http, personal, office):
    async with over_http("legacy") as first, over_http("legacy") as second, over_http("auto") as stateless:
        assert (await call(second, "context", context="office"))["context"] == "office"
        assert [await sees(client) for client in (first, second, stateless)] == [HOME, WORK, HOME]
        assert [await run(client, "home/play_music") for client in (first, second)] == ["executed", "NOT_FOUND"]
        assert [await run(client, "work/create_invoice") for client in (first, second)] == ["NOT_FOUND", "executed"]
        assert (personal.tokens(), office.tokens()) == ({"personal-token-7f3a91"}, {"office-token-c04d28"})

        assert "with every call" in (await call(stateless, "context", context="office"))["error"]["message"]
        assert [await sees(stateless, context="office"), await sees(stateless)] == [WORK, HOME]

    for mode in ("legacy", "auto"):
        async with over_http(mode, "?context=office") as fixed, over_http(mode, "?context=default") as outside:
            assert await sees(fixed) == WORK
            assert await run(fixed, "home/play_music", context="personal") == "PERMISSION_DENIED"
            assert await run(outside, "text/slugify") == "PERMISSION_DENIED"


async def test_a_stdio_connection_keeps_its_own_selection_in_either_era(personal, office, context):
    words = ["-m", "capability", "mcp-serve", *FLAGS]
    server = mcp.StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    async with mcp.Client(server, mode="legacy") as old, mcp.Client(server) as new:
        assert new.protocol_version > old.protocol_version
        for one, other in ((old, new), (new, old)):
            await call(one, "context", context="Office")
            assert [await sees(one), await sees(other), await sees(one, context="personal")] == [WORK, HOME, HOME]
            await call(one, "context", context="personal")
    assert context("list")["current"] == "default"


async def test_only_allowed_contexts_can_be_selected_and_use_moves_no_running_server(personal, office, context):
    context("use", "personal")
    async with in_process() as client:
        listed = (await client.list_tools()).tools
        assert not [one for one in listed if "context" in one.name or "context" in one.input_schema["properties"]]
        context("use", "office")
        assert await sees(client) == HOME
        for name in ("office", "default", "none"):
            assert await run(client, "text/slugify", context=name) == "PERMISSION_DENIED"


async def test_the_one_tool_stays_small_with_many_contexts(context):
    names = [f"customer-with-a-long-name-{number}" for number in range(20)]
    for name in names:
        context("create", name)
    async with in_process("--tools", "need", *(f"--allow-context={name}" for name in names)) as client:
        listing = await client.list_tools()
    assert [("context" in one.input_schema["properties"]) for one in listing.tools] == [True]
    assert len(listing.tools[0].description) < 3_000
    assert len(json.dumps(listing.tools[0].input_schema)) < 2_000


async def test_no_contexts_files_can_be_read_or_written_through_an_allowed_folder(personal, office, tmp_path):
    async with in_process("--context", "personal", "--allow-folder", tmp_path) as client:
        for arguments in ({"input": {"value": {"$file": str(office.secrets)}}}, {"out": str(personal.providers)}):
            refused = await call(client, "need", id="data/sha256", execute=True, **arguments)
            assert "one of Capability's own files" in refused["error"]["message"]


def test_a_clients_entry_carries_the_contexts(personal, office, cap):
    entry = cap("mcp-config", "claude", *FLAGS[:4]).json["mcpServers"]["capability"]
    assert entry["args"][-4:] == FLAGS[:4]
    assert cap("mcp-config", "claude", "--allow-context", "").json["error"]["code"] == "NOT_FOUND"
