"""Asking the person behind a client. The answer comes through the host's own dialog, never through a tool argument."""

import asyncio
import secrets
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any, Literal

import mcp_types as types
from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from capability._model import limits
from capability._model.approval import Approval
from capability._run.requests import describe
from capability._store import Store
from capability._system.watch import checkpoint, report

Answer = Literal["yes", "no", "none"]
Context = ServerRequestContext[Any, Any]

_KEY = "approval"
# Some hosts accept a form by themselves if it has nothing to fill in.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve", "description": "Run this once, as shown."}},
    "required": ["approve"],
}


def can_ask(context: Context) -> bool:
    """Whether the client shows forms. A bare `elicitation: {}` predates modes, and means that it does."""
    capabilities = context.session.client_capabilities
    offered = capabilities.elicitation if capabilities else None
    if offered is None or (offered.form is None and offered.url is not None):
        return False
    return asks_by_retry(context) or context.session.can_send_request


def asks_by_retry(context: Context) -> bool:
    """Whether this is the stateless era, in which a question is a result and its answer comes with a new request."""
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def fits(approval: Approval) -> bool:
    """Whether a dialog can hold the whole request, and the caller may answer it."""
    return approval.approvers is None and len(_question(approval)) <= limits.MCP_QUESTION_CHARS


def _question(approval: Approval) -> str:
    lines = [f"{label}: {text}" for label, text in describe(approval)]
    # Indented, it stays plain text in a host that renders Markdown.
    return "\n".join([f"An agent asks to run this ({approval.id}).", "", *(f"    {line}" for line in lines)])


async def ask(context: Context, approval: Approval) -> Answer:
    """Put the question to a client of the handshake era, and wait."""
    try:
        return _answer(await context.session.elicit_form(_question(approval), _FORM, context.request_id))
    except (MCPError, ValidationError):
        return "none"


def as_result(approval: Approval) -> types.InputRequiredResult:
    """The question for a stateless client. The SDK seals the state to this process, this tool and these arguments."""
    request = types.ElicitRequest(
        params=types.ElicitRequestFormParams(message=_question(approval), requested_schema=_FORM)
    )
    return types.InputRequiredResult(input_requests={_KEY: request}, request_state=approval.id)


def carried_answer(params: types.CallToolRequestParams) -> Answer:
    """The answer that a stateless client sent with its retry."""
    return _answer((params.input_responses or {}).get(_KEY))


class Questions:
    """The requests that are before a person now. Safe to use from many threads."""

    def __init__(self) -> None:
        self._open: deque[str] = deque(maxlen=limits.MCP_CONCURRENT_CALLS)
        self._lock = threading.Lock()

    def open(self, store: Store, request: Approval) -> Approval:
        """The request to ask about. Identical calls share one, but each yes must buy its own run."""
        with self._lock:
            if request.id in self._open or store.approvals.get(request.id).state in ("approved", "used"):
                request = store.approvals.save(request.replace(id=f"approval_{secrets.token_hex(6)}"))
            self._open.append(request.id)
            return request

    def close(self, store: Store, approval_id: str, answer: Answer) -> Approval:
        """Apply an answer to a request that still waits, so that it neither counts twice nor overrules a denial."""
        with self._lock, store.transaction():
            if approval_id in self._open:
                self._open.remove(approval_id)
            approval = store.approvals.get(approval_id)
            if approval.state != "pending" or answer == "none":
                return approval
            if answer == "no":
                return store.approvals.revoke(approval_id)
            return store.approvals.approve(approval_id, by="elicitation", approver=approval.caller)


class MidRun:
    """Asks while a script waits, which only the handshake era allows. In the other, the run stops and is resumed."""

    def __init__(self, context: Context, questions: Questions, store: Callable[[], Store]) -> None:
        self._context, self._questions, self._store = context, questions, store
        self._loop = asyncio.get_running_loop()
        self.asked: set[str] = set()

    def __call__(self, request: Approval) -> Approval:
        """The request as the person left it. It blocks, so call it off the loop."""
        if not fits(request):
            return request
        request = self._questions.open(self._store(), request)
        answer: Answer = "none"
        self.asked.add(request.id)
        try:
            report("Waiting for approval")
            answering = asyncio.run_coroutine_threadsafe(ask(self._context, request), self._loop)
            try:
                while not wait([answering], timeout=0.1).done:
                    checkpoint()
                answer = answering.result()
            finally:
                answering.cancel()
        finally:
            request = self._questions.close(self._store(), request.id, answer)
        return request


def _answer(result: object) -> Answer:
    if not isinstance(result, types.ElicitResult) or result.action == "cancel":
        return "none"
    choice = (result.content or {}).get("approve")
    if result.action == "decline" or choice is False:
        return "no"
    return "yes" if choice is True else "none"
