"""The catalogues that needs are written for, as the candidates that a resolver would list."""

import gzip
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from capability._model.binding import Contract
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._options import Options
from capability._session.session import Session

HERE = Path(__file__).parent


def lines(path: Path) -> list[dict[str, Any]]:
    """The rows of a JSON Lines file."""
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def catalogues(descriptions: Path, node_modules: Path) -> Iterator[tuple[str, list[Candidate], list[dict[str, Any]]]]:
    """Each catalogue's name, tools and needs. The built-ins are in every one but those of skills."""
    builtins = _listed()
    for path in sorted(HERE.glob("catalogues/*/needs.jsonl")):
        name, needs = path.parent.name, lines(path)
        rows = lines(own) if (own := path.with_name("tools.jsonl")).exists() else []
        if name in ("skills", "plugins"):
            yield f"reading/{name}", [_skill(row) for row in rows], needs
        if name == "servers":
            yield "tools/servers", _listed(*_servers(node_modules)), needs
        elif name != "skills":
            yield f"tools/{name}", builtins + [stated_tool(row) for row in rows], needs
    for path in sorted(HERE.glob("apis/*/needs.jsonl")):
        with tempfile.TemporaryDirectory() as scratch:
            source = Path(scratch, "api.json")
            packed = (descriptions / path.parent.name / "api.json.gz").read_bytes()
            hook = _without_token if path.parent.name == "slack" else None
            source.write_text(json.dumps(json.loads(gzip.decompress(packed), object_hook=hook)))
            entry = {"type": "openapi", "id": path.parent.name, "source": str(source), "baseUrl": "http://127.0.0.1:9"}
            yield f"apis/{path.parent.name}", _listed(entry), lines(path)


def label(tool: Candidate) -> str:
    """What a need's `right` calls a tool."""
    route = tool.contract and tool.contract.metadata
    return "{method} {path}".format_map(route) if route and tool.kind == "openapi" else tool.name


def _without_token(node: dict[str, Any]) -> dict[str, Any]:
    """Slack's description lists its credential as a required parameter, which a caller does not pass."""
    if node.get("name") == "token" and "in" in node:
        return node | {"required": False}
    required = node.get("required")
    return node | {"required": [name for name in required if name != "token"]} if isinstance(required, list) else node


def _listed(*entries: dict[str, Any]) -> list[Candidate]:
    with closing(Session(Options(providers={"providers": list(entries)}, acquire=False))) as session:
        listing = session.catalogue.prepared(Need(intent="anything"))
        assert all(entry.state == "searched" for entry in listing.considered), listing.considered
        return [replace(one, data=None) for one in listing.candidates if one.contract]


def _servers(node_modules: Path) -> Iterator[dict[str, Any]]:
    yield {"type": "mcp", "id": "time", "command": sys.executable, "args": ["-m", "mcp_server_time"]}
    for name, args in (("filesystem", [str(HERE)]), ("everything", [])):
        script = node_modules / f"@modelcontextprotocol/server-{name}/dist/index.js"
        yield {"type": "mcp", "id": name, "command": "node", "args": [str(script), *args]}


def stated_tool(row: dict[str, Any]) -> Candidate:
    """A made-up tool, from its name, description and input."""
    stated: dict[str, Any] = {"input": {"type": "object"}} | row
    contract = Contract(id=f"app/{row['name'].lower()}", effects=("custom:external.opaque-effects",), **stated)
    return Candidate.of(contract, "app", "mcp")


def _skill(row: dict[str, Any]) -> Candidate:
    return Candidate(id=f"skill/{row['name'].lower()}", source="skills", kind="skills", executable=False, **row)
