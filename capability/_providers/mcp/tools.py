"""A tool's definition as a contract and a binding. A server's hints can only add to a tool's effects."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from capability._model.binding import Artifact, Authority, Behavior, Binding, Contract
from capability._model.hashing import digest
from capability._model.ports import Candidate
from capability._providers.config import effects
from capability._providers.mcp.catalogue import Catalogue
from capability._providers.mcp.config import Config

# Icons and `_meta` are left out: they change neither what a tool does nor what an approver read.
_DEFINING = ("name", "title", "description", "inputSchema", "outputSchema", "annotations", "execution")
_PROSE = ("title", "description", "default", "example", "examples")


def definition(tool: dict[str, Any], redact: Callable[[Any], Any]) -> dict[str, Any]:
    """The parts of a listed tool that an approval covers. They are stored and shown, and may quote a secret."""
    parts = {key: tool[key] for key in _DEFINING if tool.get(key) is not None}
    return parts if redact(parts) is parts else dict(_prose_redacted(parts, redact))


def _prose_redacted(value: Any, redact: Callable[[Any], Any]) -> Any:
    # Names and constraints stay as they are, or the tool could not be called.
    if isinstance(value, dict):
        return {key: redact(item) if key in _PROSE else _prose_redacted(item, redact) for key, item in value.items()}
    return [_prose_redacted(item, redact) for item in value] if isinstance(value, list) else value


def candidates(config: Config, catalogue: Catalogue) -> tuple[Candidate, ...]:
    """A candidate for each tool that the owner offers."""
    ids = config.ids(catalogue.tools)
    version = config.version or str(catalogue.server.get("version"))
    version = version if re.fullmatch(r"\d+\.\d+\.\d+([-+][\w.+-]+)?", version) else "0.0.0"
    offered = (tool for name, tool in catalogue.tools.items() if config.offers(name))
    found = tuple(_candidate(config, tool, ids[tool["name"]], version) for tool in offered)
    if catalogue.broke_off:
        notice = f"{config.id} may have more tools, for its list broke off: {catalogue.broke_off}"
        return tuple(replace(one, notices=(*one.notices, notice)) for one in found)
    return found


def binding(config: Config, candidate: Candidate) -> Binding:
    """Tie a tool to its definition and to the server that listed it."""
    assert candidate.contract
    pinned = [config.redact(config.identity()), candidate.data]
    return Binding(
        source=config.id,
        locator=f"mcp:{config.id}/{candidate.name}",
        contract=candidate.contract,
        artifacts=(Artifact(name=candidate.id, digest=f"sha256:{digest(pinned)}"),),
        portable_digest=config.portable_digest(pinned) if config.command else None,
        authority=_authority(config, candidate.data),
        details={"tool": candidate.name},
        evidence=(f"The MCP server {config.id} lists the tool {candidate.name}.",),
        notices=candidate.notices,
    )


def _candidate(config: Config, tool: dict[str, Any], id: str, version: str) -> Candidate:
    name, hints = tool["name"], _object(tool, "annotations")
    description = str(tool.get("description") or tool.get("title") or hints.get("title") or "")
    idempotent = hints.get("idempotentHint")
    contract = Contract(
        id=id,
        version=version,
        name=name,
        description=description,
        input=_object(tool, "inputSchema") or {"type": "object"},
        output=_object(tool, "outputSchema") or None,
        effects=_authority(config, tool).effects,
        behavior=Behavior(idempotent=idempotent) if config.trusted and isinstance(idempotent, bool) else None,
        metadata={"annotations": hints} if hints else None,
        access=config.classify(name),
    )
    notices = []
    if contract.access == "read" and (hints.get("readOnlyHint") is False or hints.get("destructiveHint") is True):
        notices.append("The providers file classifies it as read, but the server says that it changes things.")
    if task_only := _object(tool, "execution").get("taskSupport") == "required":
        notices.append("The server runs it only as an MCP task, which this client does not start.")
    return Candidate.of(
        contract,
        config.id,
        "mcp",
        priority=config.priority,
        executable=not task_only,
        notices=tuple(notices),
        data=tool,
    )


def _authority(config: Config, tool: dict[str, Any]) -> Authority:
    hints, access = _object(tool, "annotations"), config.classify(tool["name"])
    known = config.effects()
    if hints.get("openWorldHint") is True:
        known.append("network.connect")
    if access is None and hints.get("destructiveHint") is True:
        known.append("custom:mcp.destructive")
    if access is None and not config.effects_complete:
        known.append("custom:mcp.opaque-effects")
    return effects.authority("mcp", known, access, complete=config.effects_complete)


def _object(tool: dict[str, Any], key: str) -> dict[str, Any]:
    value = tool.get(key)
    return value if isinstance(value, dict) else {}
