"""A script's call of a tool, beside the same call through FastMCP's code mode. Both reach one stdio server."""

import asyncio
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import mcp

from benchmarks.measuring import CAP, Row, new_home

_CALLS, _ROUNDS = 50, 15  # FastMCP allows 50 calls in one script by default
_QUIET = {
    "FASTMCP_LOG_LEVEL": "CRITICAL",
    "FASTMCP_TELEMETRY_MODE": "off",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_SHOW_SERVER_BANNER": "false",
}

_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("sums", log_level="CRITICAL")
@server.tool()
async def add(a: int, b: int) -> dict[str, int]:
    return {"sum": a + b}
server.run()
"""
# A proxy is fastest with a client that is connected already, since it then keeps one session for all calls.
_FASTMCP = """
import asyncio, sys
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.experimental.transforms.code_mode import CodeMode
from fastmcp.server import create_proxy
async def main():
    async with Client(StdioTransport(sys.argv[1], sys.argv[2:])) as client:
        proxy = create_proxy(client)
        proxy.add_transform(CodeMode())
        await proxy.run_async(log_level="CRITICAL")
asyncio.run(main())
"""
_LOOP = "total = 0\nfor n in range({calls}):\n    total = ({call}, {{'a': total, 'b': 1}}))['sum']\ntotal"
_HEADER = '# /// script\n# [tool.capability]\n# tools = ["sums/add"]\n# ///\nfrom capability.script import call\n'


def beside_code_mode(fastmcp_python: str | None) -> Iterator[Row]:
    """`fastmcp_python` is an interpreter that has `fastmcp[code-mode]`. Without one, only ours is measured."""
    with new_home() as home:
        ms = asyncio.run(_medians(home, fastmcp_python))
    work, ours = "A script's call of an MCP tool", f"{ms['ours']:.1f} ms"
    if "theirs" not in ms:
        yield Row(work, ours)
    else:
        yield Row(work, ours, f"FastMCP's code mode {ms['theirs']:.1f} ms", "less", ms["ours"] < ms["theirs"])


async def _medians(home: Path, fastmcp_python: str | None) -> dict[str, float]:
    """The tool is a write, which costs the most: it is journaled and synced to disk before it is sent."""
    entry = {"type": "mcp", "id": "sums", "command": sys.executable, "args": ["-c", _SERVER], "access": "write"}
    (providers := home / "providers.json").write_text(json.dumps({"providers": [entry]}))
    (policy := home / "policy.json").write_text(
        json.dumps({"allow": ["environment.read", "process.spawn", "custom:*"]})
    )
    script = _HEADER + _LOOP.format(calls=_CALLS, call="call('sums/add'")
    ways: dict[str, tuple[list[str], str, dict[str, Any]]] = {
        "ours": (
            [CAP, "mcp-serve", "--providers", str(providers), "--policy", str(policy)],
            "capability_need",
            {"query": "count", "script": script, "execute": True},
        )
    }
    if fastmcp_python:
        code = _LOOP.format(calls=_CALLS, call="await call_tool('add'")
        ways["theirs"] = [fastmcp_python, "-c", _FASTMCP, sys.executable, "-c", _SERVER], "execute", {"code": code}
    times: dict[str, list[float]] = {name: [] for name in ways}
    async with AsyncExitStack() as stack:
        clients = {}
        for name, (words, _, _) in ways.items():
            program = mcp.StdioServerParameters(command=words[0], args=words[1:], env={**os.environ, **_QUIET})
            clients[name] = await stack.enter_async_context(mcp.Client(program))
        for _ in range(_ROUNDS + 1):
            for name, (_, tool, arguments) in ways.items():
                start = time.perf_counter()
                reply = await clients[name].call_tool(tool, arguments)
                times[name].append((time.perf_counter() - start) * 1000 / _CALLS)
                said = json.loads(getattr(reply.content[0], "text", ""))
                assert (said.get("result") if isinstance(said, dict) else said) == _CALLS, said
    return {name: statistics.median(values[1:]) for name, values in times.items()}
