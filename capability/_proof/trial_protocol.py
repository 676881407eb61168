"""The trial protocol: how the search, on the host, has a runner try plans in its sandbox.

A runner that has `trials(request)` can prove. It passes the request to a new process or fork, and yields one JSON
reply for each attempt, in order, as soon as it has it. The request never holds an expected output.

    {"ask": "value" | "members" | "options", "args": [...], "kwargs": {...}, "out": name | null,
     "search": an id that one search's requests share; a process may serve several of those, and no others,
     "chars": the most that a value may take, "attempts": [[tree, seconds of processor time], ...]}

Each attempt evaluates its tree (capability/_plans/tree.py) on a new copy of the arguments. Every reply may have
`seconds`, the processor time that it took. It is `{"error": text}` if the tree raised, and `{"overran": true}` if its
time ran out; the runner may then stop. It may also raise CapabilityError for a crash. The search carries on from the
next attempt with a new request. Otherwise the reply depends on `ask`:

    value     type       a name for the result's class, which keys its members
              value?     the result as boundary data; absent if it has no such form, or is longer than `chars`
              object?    true if it is more than plain data, so that its members are worth trying
              text?      its text form, if its class defines one
              length?, iterable?
              awaited?   true if the outermost call had to be awaited
    members   members    [{name, kind: "property" | "method" | "class", doc?, parameters?: [PARAMETER] | null}]
    options   parameters [PARAMETER] of the callable that the tree gives, with any that only running code reveals
              words?     strings that its code compares with, which an option might take
              doc?

PARAMETER is `{name, kind, default?, annotation?, choices?, constants?}` as in `Parameter`; `constants` are
`{module, path}` trees, such as an enum's members.
In JavaScript a `keyword` parameter is a field of the options object, and a call's `kwargs` are
that object, passed last. Replies come from a process that ran foreign code, so each is checked and none is trusted.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, Literal

from pydantic import BaseModel

from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._model.ports import Operation, Parameter, Prover
from capability._plans.tree import Tree, const, ref
from capability._system.watch import checkpoint

_SURVIVABLE = ("TIMEOUT", "OUT_OF_MEMORY", "OUTPUT_TOO_LARGE", "CRASHED")
_CRASH_SECONDS = 0.3  # charged for a trial that could not report its own time
_OVERRUN_SECONDS = 1.0  # the most that is charged for one, or an endless call would use up its package's turn


class _Reference(BaseModel):
    module: str
    path: str


class LiveParameter(BaseModel):
    """A parameter as running code reports it."""

    name: str
    kind: Literal["positional", "either", "keyword", "varargs", "varkeywords"] = "either"
    default: str | None = None
    annotation: str | None = None
    choices: list[str | int | float | bool] = []
    constants: list[_Reference] = []

    @property
    def known(self) -> list[Tree]:
        """The values that its type offers."""
        return [*(ref(found.module, found.path) for found in self.constants), *map(const, self.choices)]

    @property
    def parameter(self) -> Parameter:
        """The same, as mining reports it."""
        return Parameter(self.name, self.kind, self.default, self.annotation, tuple(self.choices))


class Member(BaseModel):
    """An attribute or method of a live object."""

    name: str
    kind: Literal["property", "method", "class"]
    doc: str = ""
    parameters: list[LiveParameter] | None = None

    def operation(self, module: str, path: str) -> Operation:
        """The same, as mining reports it."""
        parameters = None if self.parameters is None else tuple(setting.parameter for setting in self.parameters)
        return Operation(module=module, path=path, kind=self.kind, parameters=parameters, doc=self.doc)


class TrialReply(BaseModel):
    """What one attempt came to."""

    error: str | None = None
    overran: bool = False
    seconds: float = 0
    type: str = ""
    value: Any = None
    object: bool = False
    text: str | None = None
    length: int | None = None
    iterable: bool = False
    awaited: bool = False
    members: Sequence[Member] = ()
    parameters: Sequence[LiveParameter] = ()
    words: Sequence[str] = ()
    doc: str = ""

    @property
    def failed(self) -> bool:
        """Whether the attempt gave nothing."""
        return self.overran or self.error is not None

    @property
    def has_value(self) -> bool:
        """Whether `value` is the result, which may be null."""
        return "value" in self.model_fields_set and not self.failed


class PlanTester:
    """Runs trials on one package, and keeps count of what they cost."""

    def __init__(self, prover: Prover, *, chars: int, out: str | None, deadline: float) -> None:
        self._prover, self._chars, self._out, self._deadline = prover, chars, out, deadline
        self._search = os.urandom(8).hex()
        self.trials = 0
        self._sandbox_seconds = 0.0
        self._began: float | None = None

    @property
    def seconds(self) -> float:
        """The processor time of the trials, and of listing them since `start`."""
        return self._sandbox_seconds + (0 if self._began is None else time.thread_time() - self._began)

    def has_used(self, trials: int, seconds: float) -> bool:
        """Whether a budget is spent."""
        return self.trials >= trials or self.seconds >= seconds

    def start(self) -> None:
        """Count this thread's time too, from now on."""
        self._began = time.thread_time()

    @property
    def is_late(self) -> bool:
        """Whether the wall-clock cap has passed."""
        return time.monotonic() > self._deadline

    def stream(self, attempts: Sequence[tuple[Tree, float]], input: Any, ask: str = "value") -> Iterator[TrialReply]:
        """Replies to at least the first attempt, and to the rest until one hangs or crashes."""
        args, kwargs = json_values.arguments(input)
        request = {"ask": ask, "args": args, "kwargs": kwargs, "out": self._out, "chars": self._chars}
        left = len(attempts)
        try:
            with closing(self._prover.trials(request | {"search": self._search, "attempts": attempts})) as replies:
                for data in replies:
                    checkpoint()
                    reply, left = self._counted(data), left - 1
                    yield reply
                    if not left or reply.overran:
                        return
        except CapabilityError as error:
            if error.code not in _SURVIVABLE:
                raise
        yield self._counted({"overran": True, "seconds": _CRASH_SECONDS})

    def each(self, trees: Sequence[Tree], input: Any, seconds: float, ask: str = "value") -> list[TrialReply]:
        """A reply for every tree. After three have overrun, the rest count as having done so too."""
        replies: list[TrialReply] = []
        while len(replies) < len(trees) and sum(reply.overran for reply in replies) < 3:
            replies += self.stream([(tree, seconds) for tree in trees[len(replies) :]], input, ask)
        return replies + [TrialReply(overran=True)] * (len(trees) - len(replies))

    def _counted(self, data: Any) -> TrialReply:
        try:
            reply = TrialReply.model_validate(data)
            json_values.dumps(data)  # refuses text that is not Unicode, and endless nesting
        except ValueError:
            reply = TrialReply(error="The reply broke the trial protocol.")
        self.trials += 1
        charged = min(reply.seconds, _OVERRUN_SECONDS) if reply.overran else reply.seconds
        self._sandbox_seconds += charged if charged > 0 else 0
        return reply
