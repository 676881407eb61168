"""This server's entry in the configuration of each MCP client."""

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from capability._system.allowed_hosts import LOOPBACK
from capability._system.settings import Settings

DEFAULT_PORT = 8377

# client: the key that holds its servers, and where its file is
CLIENTS = {
    "claude": ("mcpServers", ".mcp.json for Claude Code, or claude_desktop_config.json for Claude Desktop"),
    "cursor": ("mcpServers", ".cursor/mcp.json in a project or in your home"),
    "vscode": ("servers", ".vscode/mcp.json"),
    "codex": ("mcp_servers", "~/.codex/config.toml"),
}

_PATHS = ("CAPABILITY_PROVIDERS", "CAPABILITY_POLICY")
_SWITCHES = ("CAPABILITY_SANDBOX", "CAPABILITY_OFFLINE", "CAPABILITY_CONTEXT")
# Codex may give a call only a minute, and the first proof of a large package can take longer.
_CODEX_TIMEOUTS = {"startup_timeout_sec": 30, "tool_timeout_sec": 300}


def address(port: int) -> str:
    """Where the HTTP transport listens."""
    return f"http://{LOOPBACK}:{port}/mcp"


def stdio_entry(client: str, flags: Sequence[str], settings: Settings) -> dict[str, Any]:
    """An entry that starts this installation, by its full path: clients rarely have the shell's PATH."""
    script = Path(sys.executable).with_name("cap")
    command, *args = [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "capability"]
    entry: dict[str, Any] = {"type": "stdio"} if client == "vscode" else {}
    entry |= {"command": command, "args": [*args, "mcp-serve", *flags]}
    return _filed(client, entry | ({"env": env} if (env := _environment(settings)) else {}))


def http_entry(client: str, port: int, token: str) -> dict[str, Any]:
    """An entry for a server that the owner starts."""
    kind = {"type": "http"} if client in ("claude", "vscode") else {}
    headers = {"http_headers" if client == "codex" else "headers": {"Authorization": f"Bearer {token}"}}
    return _filed(client, {**kind, "url": address(port), **headers})


def as_toml(document: dict[str, Any]) -> str:
    """An entry as one TOML table."""
    [(section, servers)] = document.items()
    [(name, entry)] = servers.items()
    return "\n".join([f"[{section}.{name}]", *(f"{key} = {_toml(value)}" for key, value in entry.items())])


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return re.sub("\x7f", r"\\u007f", json.dumps(value, ensure_ascii=False))


def _filed(client: str, entry: dict[str, Any]) -> dict[str, Any]:
    return {CLIENTS[client][0]: {"capability": entry | (_CODEX_TIMEOUTS if client == "codex" else {})}}


def _environment(settings: Settings) -> dict[str, str]:
    """What this shell configures. Above all, the server and `cap approvals` must share one home."""
    environ, env = settings.environ, {}
    if environ.get("CAPABILITY_HOME") or environ.get("XDG_DATA_HOME"):
        env["CAPABILITY_HOME"] = str(settings.home)
    if environ.get("CAPABILITY_CACHE") or environ.get("XDG_CACHE_HOME"):
        env["CAPABILITY_CACHE"] = str(settings.cache)
    env |= {name: os.fspath(Path(environ[name]).expanduser().absolute()) for name in _PATHS if environ.get(name)}
    return env | {name: environ[name] for name in _SWITCHES if environ.get(name)}
