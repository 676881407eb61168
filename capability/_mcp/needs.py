"""From a tool call's arguments to a resolution, on the owner's terms."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from capability._mcp.arguments import Arguments
from capability._mcp.service import CallScope
from capability._model.callers import account
from capability._model.errors import CapabilityError
from capability._model.need import ABSENT
from capability._model.resolution import Resolution
from capability._providers.script.languages import read_script
from capability._resolve.intake import build_need
from capability._run.terms import Terms
from capability._workflows import browse

Reply = Resolution | dict[str, Any]

LONGEST_PAGE = 25

_PACKAGE_ID = re.compile(r"[a-z][a-z0-9_-]*:.+")


def need(scope: CallScope, arguments: Arguments) -> Reply:
    """The one tool. It also does the reading that a server with no other tool could not offer."""
    if handle := arguments.get("handle"):
        return read(scope, handle, arguments.get("offset", 0))
    if "ids" in arguments:
        return browse.look_up(scope.session, arguments["ids"])
    if "query" in arguments and _PACKAGE_ID.fullmatch(arguments.get("id", "")):  # a search offers packages too
        arguments["packages"] = [arguments.pop("id")]
    intent = f"run {arguments['id']}" if "id" in arguments and "query" not in arguments else arguments["query"]
    resolution = resolve(scope, intent, arguments, execute=arguments.get("execute", False))
    candidate, given = resolution.candidate, arguments.get("input")
    if "id" not in arguments or not candidate or candidate.executable:
        return resolution
    file = given.get("file") if isinstance(given, dict) else None
    shown = browse.info(scope.session, candidate.id, file=None if file is None else str(file))
    files = ["For a supporting file, repeat this call with the input {file: PATH}."] if "content" in shown else []
    advice = " ".join(["This is for reading, not running.", *files, *candidate.notices])
    return {"status": resolution.status, **shown, "next": advice}


def resolve(
    scope: CallScope,
    intent: str,
    arguments: Arguments,
    *,
    execute: bool | None = None,
    checked: Sequence[str] = (),
    **where: Any,
) -> Resolution:
    """Resolve what the arguments ask for. Unless `execute` says otherwise, an input or examples ask for execution.

    `checked` are package references that the server made itself, from what it had checked.
    """
    allowances, examples = scope.allowances, arguments.get("examples", [])
    if _PACKAGE_ID.fullmatch(arguments.get("id", "")):
        remedy = "Call capability_need with it in packages, and a query that says what to do."
        raise CapabilityError("INVALID_INPUT", f"{arguments['id']} is a package, not one operation.", remedy)
    reach = scope.session.lifecycle.reach(scope.caller)
    asked = build_need(
        intent,
        input=_inputs(arguments) if "inputs" in arguments else arguments.get("input", ABSENT),
        examples=examples,
        packages=arguments.get("packages", []),
        reach=replace(reach, start=next(iter(allowances.options.workspaces), None)),
        **{name: arguments.get(name) for name in ("effects", "symbol", "call", "out")},
        script=read_script(arguments["script"]) if "script" in arguments else None,
        reject=(arguments["reject"],) if "reject" in arguments else (),
        remember=arguments.get("remember") or None,
    )
    for reference in asked.packages:
        allowances.check_reference(reference)
    terms = Terms(
        execute=(asked.has_input or bool(examples)) if execute is None else execute,
        approved=allowances.trust_client_approval and arguments.get("approved") is True,
        idempotency_key=arguments.get("idempotencyKey"),
        caller=scope.caller,
        budget=allowances.budget.of(scope.caller),
        ask=scope.ask,
    )
    where |= {"id": arguments.get("id"), "external_only": arguments.get("externalOnly", False)}
    lifecycle, asked = scope.session.lifecycle, asked.replace(packages=(*checked, *asked.packages), **where)
    return lifecycle.resolve_each(asked, terms) if "inputs" in arguments else lifecycle.resolve(asked, terms)


def _inputs(arguments: Arguments) -> Any:
    if others := [name for name in ("input", "examples", "script", "out") if name in arguments]:
        remedy = "It is a list of inputs for one tool, which an id or the query names."
        raise CapabilityError("INVALID_INPUT", f"inputs can't go with {others[0]}.", remedy)
    return arguments["inputs"]


def read(scope: CallScope, handle: str, offset: int = 0) -> dict[str, Any]:
    """A receipt, or a page of a part that was too large for its reply. Raises NOT_FOUND."""
    if not handle.startswith("receipt_"):
        return scope.handles.read(handle, offset)
    receipt = scope.session.host.store.receipts.get(handle)
    if receipt and receipt.caller in ((scope.caller,) if scope.caller else (None, account())):
        return {"receipt": receipt.document()}
    raise CapabilityError("NOT_FOUND", f"There is no receipt {handle!r}.")
