"""The answer to a need."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable
from dataclasses import dataclass, field
from functools import wraps
from itertools import takewhile
from typing import Any, Literal

from pydantic_core import MISSING

from capability._model import pages, signatures
from capability._model.approval import Approval
from capability._model.base import Model
from capability._model.binding import Assurance, Binding
from capability._model.errors import CapabilityError
from capability._model.gap import Considered, Gap
from capability._model.ports import Candidate
from capability._model.receipt import Failure, Receipt
from capability._model.selection import Lead, Report

Status = Literal["executed", "ready", "failed", "unresolved", "approval_required", "ambiguous"]


class File(Model):
    """A file that a call wrote. It has a `path` if `out` took it."""

    name: str
    bytes: int
    media_type: str
    sha256: str
    path: str | None = None


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """`status` says which other fields are set; `next` says what to do unless it is `executed`."""

    status: Status
    intent: str
    result: Any = None
    content: tuple[dict[str, Any], ...] = ()  # whatever else the tool sent: text, pictures, sound, resources, links
    call: str | None = None
    assurance: Assurance | None = None
    error: Failure | None = None
    next: str | None = None
    notes: tuple[str, ...] = ()
    files: tuple[File, ...] = ()
    stdout: str | None = None
    candidate: Candidate | None = field(default=None, repr=False)
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    leads: tuple[Lead, ...] = field(default=(), repr=False)
    approval: Approval | None = field(default=None, repr=False)
    gap: Gap | None = field(default=None, repr=False)
    binding: Binding | None = field(default=None, repr=False)
    receipt: Receipt | None = field(default=None, repr=False)
    considered: tuple[Considered, ...] = field(default=(), repr=False)
    report: Report = field(default=Report(), repr=False, compare=False)  # all that choosing learned
    ability: "Ability | None" = field(default=None, repr=False, compare=False)

    def document(self) -> dict[str, Any]:
        """The resolution as JSON data with camelCase keys, as `cap need --json` prints it."""
        fields: dict[str, Any] = {"status": self.status, "intent": self.intent}
        if self.status == "executed":
            fields["result"] = self.result
        if self.content:
            fields["content"] = list(self.content)
        fields |= {name: value for name in ("call", "assurance", "next", "stdout") if (value := getattr(self, name))}
        if self.notes:
            fields["notes"] = list(self.notes)
        if self.files:
            fields["files"] = [file.document() for file in self.files]
        if self.candidates:
            fields["candidates"] = [candidate.document() for candidate in self.candidates]
        if self.leads:
            fields["leads"] = [lead.document() for lead in self.leads]
        for name in ("error", "approval", "gap", "candidate", "binding", "receipt"):
            if part := getattr(self, name):
                fields[name] = part.document()
        return fields | {"considered": [entry.document() for entry in self.considered]}


class Ability:
    """A binding as a callable. Each call is authorized, run and receipted like its need, with no search.

    Like a function it has a name, a docstring and a signature, so that an agent framework takes it as a tool.
    """

    def __init__(
        self,
        binding: Binding,
        run: Callable[[Any], Resolution],
        run_many: Callable[..., Generator[Resolution]],
        off_loop: Callable[[Callable[[], Any]], Awaitable[Any]],
        each_off_loop: Callable[[Generator[Resolution]], AsyncGenerator[Resolution]],
    ) -> None:
        self._binding, self._run, self._run_many = binding, run, run_many
        self._off_loop, self._each_off_loop = off_loop, each_off_loop
        self.__doc__ = binding.contract.description or binding.call

    def __getattr__(self, name: str) -> Any:
        # Made only when asked for, since every call's resolution has an ability.
        if name in ("__name__", "__qualname__"):
            return signatures.function_name(self._binding.contract)
        if name == "__signature__":
            return signatures.signature(self._binding.contract)
        if name == "__annotations__":
            return {key: one.annotation for key, one in self.__signature__.parameters.items()} | {"return": Any}
        raise AttributeError(f"An ability has no attribute {name!r}")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return the result. Raises CapabilityError, whose `details` hold the receipt or the approval to be given."""
        binding = self._binding
        if kwargs:
            args, kwargs = self._as_the_tool_takes(args, kwargs)
        if binding.plan or binding.contract.positional is not None:
            input: Any = {"args": args, **({"kwargs": kwargs} if kwargs else {})}
        elif len(args) + bool(kwargs) > 1:
            raise CapabilityError("INVALID_INPUT", f"{binding.call} takes named arguments, or one input value.")
        else:
            input = args[0] if args else kwargs
        resolution = self.run(input)
        if pages.is_first_page(resolution.receipt):
            remedy = "Ask for each page in turn, or use `run`, which gives the page with its notes."
            raise CapabilityError("INCOMPLETE", " ".join(resolution.notes), remedy, {"result": resolution.result})
        if resolution.status == "executed":
            return resolution.result
        document = resolution.document()
        details = {key: part for key, part in document.items() if key in ("receipt", "approval", "content")}
        if resolution.error:
            details = (resolution.error.details or {}) | details
            raise CapabilityError(resolution.error.code, resolution.error.message, details=details)
        code = "APPROVAL_REQUIRED" if resolution.approval else "PERMISSION_DENIED"
        raise CapabilityError(code, resolution.next or "", details=details)

    def run(self, input: Any, /) -> Resolution:
        """Call with an input as `need()` takes it, and return the whole resolution with its receipt."""
        return self._run(input)

    def map(
        self,
        inputs: Iterable[Any],
        /,
        *,
        workers: int | None = None,
        share_process: bool = False,
        cluster: str | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Generator[Resolution]:
        """Run each input as `run` would, yielding in order. A bad item gives a `failed` resolution and stops nothing.

        Harmless calls run on all cores, or on the Dask scheduler at `cluster`; others run one at a time.
        `share_process` lets items run in one process, where they can see each other's state; receipts say so.
        """
        return self._run_many(inputs, progress, workers=workers, share_process=share_process, cluster=cluster)

    @property
    def acall(self) -> Callable[..., Awaitable[Any]]:
        """The ability as an async function with the same name and signature. Cancelling it stops the call."""

        @wraps(self, updated=())
        async def call(*args: Any, **kwargs: Any) -> Any:
            return await self._off_loop(lambda: self(*args, **kwargs))

        del call.__wrapped__  # or a framework would find the blocking form behind it
        vars(call)["__signature__"], call.__annotations__ = self.__signature__, self.__annotations__
        return call

    async def arun(self, input: Any, /) -> Resolution:
        """`run` without blocking the event loop. Cancelling the task stops the call."""
        resolution: Resolution = await self._off_loop(lambda: self.run(input))
        return resolution

    def amap(self, inputs: Iterable[Any], /, **how: Any) -> AsyncGenerator[Resolution]:
        """`map` for `async for`. Cancelling the task, or closing the generator, stops the batch."""
        return self._each_off_loop(self.map(inputs, **how))

    def _as_the_tool_takes(
        self, args: tuple[Any, ...], given: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        binding, names = self._binding, signatures.parameter_names(self._binding.contract)
        kwargs = {names.get(name, name): value for name, value in given.items() if value is not MISSING}
        if binding.plan and not binding.script:  # a framework names every argument, and some functions take no names
            for name in takewhile(kwargs.__contains__, (binding.contract.positional or ())[len(args) :]):
                args = (*args, kwargs.pop(name))
        return args, kwargs

    def __repr__(self) -> str:
        return f"<Ability {self._binding.call}>"
