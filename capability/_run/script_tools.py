"""A running script's requests, as calls of the broker. They come from foreign code, so nothing in them is believed."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from capability._model import json_values, limits, pages
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.selection import Chosen
from capability._model.text import Secrets, clip
from capability._providers.script.tools import undeclared
from capability._run import script_grants
from capability._run.broker import Parent, Told, refusal
from capability._run.calls import Invocation

Find = Callable[[Need, str], Chosen]

_PAGE = "It gave only the first page of a longer list. Ask for each page in turn, or take this one with `whole`."


class ScriptTools:
    """The `Tools` of one run of one script."""

    def __init__(self, script: Invocation, parent: Parent, find: Find, secrets: Secrets, *, approved: bool) -> None:
        self._parent, self._broker, self._find, self._secrets = parent, parent.broker, find, secrets
        self.steps = parent.steps
        self._declared = script_grants.tools(script.chosen.binding)
        self._approved = approved
        self._found: dict[str, Chosen] = {}
        self.seed: str | None = self._broker.seed(script, parent.depth)
        self.started_at: str | None = self._broker.journal.started_at

    def answer(self, request: Any, /) -> dict[str, Any]:
        """`outcomes` for a request's `inputs`, or an `error` for all. Raises CapabilityError to end the script."""
        fields = request if isinstance(request, dict) else {}
        tool, inputs = fields.get("tool"), fields.get("inputs")
        if not (isinstance(tool, str) and isinstance(inputs, list)):
            raise CapabilityError("CRASHED", "The script wrote over the channel that carries its calls.")
        self._broker.count(len(inputs) or 1)
        calls: list[Need] = []
        try:
            calls = self._needs(inputs)
            chosen = self._tool(tool)
        except CapabilityError as error:
            if error.code == "PERMISSION_DENIED":
                self._broker.refuse_each(tool, calls, error, self._parent)
            return self._scrubbed(refusal(error))
        outcomes = self._call(chosen, calls)
        # A tool that changed since it was listed was not called. A direct call would bind it again, too.
        if stale := [at for at, one in enumerate(outcomes) if one.get("error", {}).get("code") == "STALE_BINDING"]:
            self._found.clear()
            try:
                chosen = self._tool(tool)
            except CapabilityError as error:
                again = [refusal(error)] * len(stale)
            else:
                again = self._call(chosen, [calls[at] for at in stale])
            for at, outcome in zip(stale, again, strict=True):
                outcomes[at] = outcome
        return {"outcomes": [self._scrubbed(one if fields.get("whole") else unpaged(one)) for one in outcomes]}

    def _call(self, chosen: Chosen, calls: list[Need]) -> list[Told]:
        return self._broker.call_each(chosen, calls, self._parent, approved=self._approved)

    def _tool(self, asked: str) -> Chosen:
        if not (name := next((one for one in self._declared if one.lower() == asked.lower()), None)):
            raise undeclared(asked, self._declared)
        if name not in self._found:
            self._found[name] = self._find(Need(intent=self._broker.need.intent), name)
        return self._found[name]

    def _needs(self, inputs: list[Any]) -> list[Need]:
        """No reference is followed: `$file` and `$result` stay data, and a name beside `$bytes` is only a name."""
        inputs = json_values.plain(inputs)
        if len(json_values.dumps(inputs)) > limits.INPUT_BYTES:
            raise CapabilityError("TOO_LARGE", f"The inputs are larger than {limits.INPUT_BYTES // limits.MIB} MiB.")
        for tagged in json_values.tagged_values(inputs):
            if json_values.as_bytes(tagged) is not None and "$file" in tagged:
                name = PurePath(str(tagged["$file"])).name
                tagged["$file"] = "file" if name in ("", "..") else name
        asked = self._broker.need
        return [Need(intent=asked.intent, effects=asked.effects, input=one, has_input=True) for one in inputs]

    def _scrubbed(self, told: Told) -> Told:
        """A result was scrubbed when it got its receipt, but an error may be that of a call which was not made."""
        return told if "result" in told else self._secrets.scrub(told)


def unpaged(told: Told) -> Told:
    """An outcome, or an error in its place if it would pass for a whole list and is only its first page."""
    if not told.get(pages.MORE):
        return told
    message = clip(" ".join([_PAGE, *told.get("notes", ())[1:]]), limits.ERROR_CHARS)
    return {"receiptId": told["receiptId"], "error": {"code": "INCOMPLETE", "message": message}}
