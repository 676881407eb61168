"""The MCP configuration of Claude, Cursor, VS Code and Codex, put in the terms of our `mcp` entries.

Fields that only those clients understand are ignored. That includes their lists of tools to approve unasked:
what was granted to another program is not granted to this one.
"""

import os
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._providers.config.entry import Entry
from capability._providers.config.models import locate
from capability._system import disk

KEYS = ("mcpServers", "servers", "mcp_servers", "inputs")

_SAME = ("command", "args", "env", "envFile", "cwd", "url", "headers", "enabled", "description")
_OURS = ("namespace", "priority", "access", "protocol", "bearerToken", "startSeconds", "callSeconds")
_RENAMED = {
    **{name: name for name in (*_SAME, *_OURS)},
    "serverUrl": "url",
    "httpUrl": "url",
    "includeTools": "enabledTools",
    "excludeTools": "disabledTools",
    "http_headers": "headers",
    "enabled_tools": "enabledTools",
    "disabled_tools": "disabledTools",
    "enabledTools": "enabledTools",
    "disabledTools": "disabledTools",
    "startup_timeout_sec": "startSeconds",
    "tool_timeout_sec": "callSeconds",
}
_PROJECT_FOLDERS = (".vscode", ".cursor", ".codex", ".claude", ".gemini", ".roo")


def entries_of(
    data: Mapping[str, Any], path: Path | None, origin: str, environ: Mapping[str, str]
) -> list[Entry] | None:
    """The servers in another client's file, or None if the data is not such a file."""
    tables = [(key, data) for key in KEYS[:3] if key in data]
    settings = _object(data.get("mcp"))  # VS Code's settings.json
    project = _object(_object(data.get("projects")).get(str(Path.cwd())))  # Claude Code's ~/.claude.json
    tables += [(key, owner) for key, owner in (("servers", settings), ("mcpServers", project)) if key in owner]
    if not tables:
        return None
    home = Path(environ.get("HOME") or Path.home())
    folder = _workspace(path, home)
    builtins = {
        "workspaceFolder": str(folder),
        "workspaceFolderBasename": folder.name,
        "userHome": str(home),
        "pathSeparator": os.sep,
        "/": os.sep,
        **_input_defaults(data.get("inputs") or settings.get("inputs")),
    }
    entries = {}
    switched_off = _switched_off(project, path)
    for key, owner in tables:
        if not isinstance(servers := owner[key], Mapping | None):
            raise CapabilityError("INVALID_CONFIG", f"{origin}: the field {key!r} must map names to servers.")
        for name, server in (servers or {}).items():
            place = Path.cwd() if owner is project else folder
            names = builtins | {"CLAUDE_PROJECT_DIR": str(place)}
            blank = Entry({"type": "mcp", "id": name}, origin, f"{key}.{name}", place, True, names)
            try:
                entries[name] = _translated(blank, server, environ)
            except CapabilityError as error:
                entries[name] = replace(blank, fault=error)
            if name in switched_off:
                entries[name] = replace(entries[name], fields={**entries[name].fields, "enabled": False})
    return list(entries.values())


def _switched_off(project: Mapping[str, Any], path: Path | None) -> list[Any]:
    """The servers that the person has turned off in Claude Code, which keeps that apart from their entries."""
    lists = [project.get("disabledMcpServers")]
    for name in ("settings.json", "settings.local.json") if path and path.name == ".mcp.json" else ():
        assert path
        with suppress(CapabilityError, ValueError):
            settings = json_values.loads(disk.read_text(path.parent / ".claude" / name))
            lists.append(_object(settings).get("disabledMcpjsonServers"))
    return [name for names in lists if isinstance(names, list) for name in names]


def _workspace(path: Path | None, home: Path) -> Path:
    if path is None:
        return Path.cwd()
    if path.parent.name not in _PROJECT_FOLDERS:
        return path.parent
    return Path.cwd() if path.parent.parent == home else path.parent.parent


def _input_defaults(inputs: Any) -> dict[str, str]:
    listed = map(_object, inputs if isinstance(inputs, list) else [])
    return {f"input:{item.get('id')}": str(item["default"]) for item in listed if "default" in item}


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _translated(blank: Entry, server: Any, environ: Mapping[str, str]) -> Entry:
    if not isinstance(server, Mapping):
        raise blank.mistake([], "it should be an object with a command or a url")
    given = {name: value for name, value in server.items() if name in _RENAMED and value is not None}
    fields = {**blank.fields, **{_RENAMED[name]: value for name, value in given.items()}}
    entry = replace(blank, fields=fields, spellings={_RENAMED[name]: name for name in given})
    for name in ("env", "headers"):
        if not isinstance(fields.get(name, {}), Mapping):
            raise entry.mistake([name], "it should be an object")
    if server.get("disabled") is True:
        fields["enabled"] = False
    elif server.get("sandboxEnabled") is True:
        remedy = "To run it unconfined, give it an entry in your own providers file."
        raise entry.mistake(["sandboxEnabled"], "VS Code's sandbox can't be applied, so it is not started", remedy)
    fields |= _command_line(fields, blank.folder)
    if "sse" in (server.get("type"), server.get("transport")):
        fields["transport"] = "sse"
    if isinstance(milliseconds := server.get("startup_timeout_ms"), int | float):
        fields.setdefault("startSeconds", milliseconds / 1000)
    if "env" in fields:
        fields["env"] = {name: value for name, value in fields["env"].items() if value is not None}
    return _with_codex_variables(entry, server, environ)


def _command_line(fields: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Cursor takes a whole line as the command, and entries that are shared with Windows begin with `cmd /c`."""
    command, args = fields.get("command"), fields.get("args", [])
    if not isinstance(command, str) or not isinstance(args, list | str):
        return {}
    with suppress(ValueError, OSError):
        is_one = "/" in command.partition(" ")[0] and ("${" in command or locate(command, folder).exists())
        words = [
            *([command] if is_one else shlex.split(command)),
            *(shlex.split(args) if isinstance(args, str) else args),
        ]
        if [str(word).lower().removesuffix(".exe") for word in words[:2]] == ["cmd", "/c"] and not shutil.which(
            words[0]
        ):
            words = words[2:]
        if words and (words[0] != command or isinstance(args, str)):
            return {"command": words[0], "args": words[1:]}
    return {}


def _with_codex_variables(entry: Entry, server: Mapping[str, Any], environ: Mapping[str, str]) -> Entry:
    """Codex names variables instead of writing `${NAME}`, and passes over those that are unset, except a token's."""
    forwarded, named_headers = server.get("env_vars", []), server.get("env_http_headers", {})
    if not isinstance(forwarded, list):
        raise entry.mistake(["env_vars"], "it should be a list")
    if not isinstance(named_headers, Mapping):
        raise entry.mistake(["env_http_headers"], "it should be a table")
    fields, spellings = dict(entry.fields), dict(entry.spellings)
    names = [str(item.get("name") if isinstance(item, Mapping) else item) for item in forwarded]
    if env := {name: f"${{{name}}}" for name in names if name in environ}:
        fields["env"] = {**env, **fields.get("env", {})}
    if headers := {header: f"${{{name}}}" for header, name in named_headers.items() if environ.get(str(name))}:
        fields["headers"] = {**fields.get("headers", {}), **headers}
    if name := server.get("bearer_token_env_var"):
        fields["bearerToken"], spellings["bearerToken"] = f"${{{name}}}", "bearer_token_env_var"
    return replace(entry, fields=fields, spellings=spellings)
