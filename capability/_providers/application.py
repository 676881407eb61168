"""An application's own providers: objects with `discover` and `execute`, and plain functions."""

import contextvars
import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass
from decimal import Decimal
from functools import wraps
from typing import Any, get_args

import pydantic

from capability._model import json_values, numbers, traversal
from capability._model.binding import OPAQUE, Access, Artifact, Authority, Binding, Contract
from capability._model.errors import CapabilityError, uncertain
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.ports import Candidate, Outcome
from capability._model.receipt import Isolation

_EVIDENCE = "Declared by the application's provider {}."
PRIORITY = 10
_BINARY = {"type": "object", "required": ["$bytes"], "properties": {"$bytes": {"type": "string"}}}


def is_from_application(binding: Binding) -> bool:
    """Whether a binding is to a function or provider that exists only inside the program that registers it."""
    return binding.evidence[:1] == (_EVIDENCE.format(binding.source),)


class ApplicationSource:
    """Runs in the application's process, so its effects are whatever it declares; undeclared ones are opaque."""

    kind = "connector"
    isolation = Isolation(kind="none")

    def __init__(self, provider: Any) -> None:
        if missing := [name for name in ("id", "discover", "execute") if not hasattr(provider, name)]:
            raise CapabilityError(
                "INVALID_CONFIG", f"A provider needs id, discover and execute; it has no {missing[0]}."
            )
        self._provider = provider
        self._offers: dict[str, Any] = {}
        self.id = str(provider.id)

    def find(self, need: Need, /) -> Sequence[Candidate]:
        """What `discover(intent)` offers."""
        return [self._candidate(offer) for offer in _finished(self._provider.discover(need.intent)) or ()]

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """Pin the declared contract."""
        assert candidate.contract
        contract = candidate.contract
        self._offers[contract.id] = candidate.data
        return Binding(
            source=self.id,
            locator=contract.id,
            contract=contract,
            artifacts=(Artifact(name=contract.id, digest=f"sha256:{digest(contract.document())}"),),
            authority=Authority(complete=OPAQUE not in contract.effects, effects=contract.effects),
            evidence=(_EVIDENCE.format(self.id),),
        )

    def open(self, binding: Binding, /) -> "ApplicationSource":
        """There is nothing to start."""
        if binding.contract.id not in self._offers:
            raise CapabilityError("STALE_BINDING", f"{binding.contract.id} has not been offered in this process.")
        return self

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        """Hand `execute` the offer as `discover` gave it, and a copy of the input."""
        contract = binding.contract
        try:
            return Outcome(_finished(self._provider.execute(self._offers[contract.id], json_values.copied(input))))
        except CapabilityError as error:
            if error.code == "STALE_BINDING":  # from a need of its own; here it would mean "nothing ran, try again"
                raise CapabilityError("EXECUTION_FAILED", error.message) from None
            raise
        except Exception as error:
            if contract.effects and contract.access != "read" and _was_cut_off(error):
                raise uncertain(CapabilityError("EXECUTION_FAILED", f"{type(error).__name__}: {error}.")) from None
            raise

    def close(self) -> None:
        """The application owns the provider's resources."""

    def _candidate(self, offer: Any) -> Candidate:
        def get(name: str) -> Any:
            return offer.get(name) if isinstance(offer, Mapping) else getattr(offer, name, None)

        name, effects = get("name") or get("id"), get("effects")
        if not name:
            raise CapabilityError("INVALID_MANIFEST", f"{self.id} offered something with neither an id nor a name.")
        own_id = str(get("id") or name).lower()
        contract = Contract(
            id=own_id if "/" in own_id else f"{self.id.lower()}/{own_id}",
            name=name,
            description=get("description") or "",
            input=get("input") or get("inputSchema") or get("input_schema"),
            effects=(OPAQUE,) if effects is None else effects,
            **{key: get(key) for key in ("version", "output", "access", "positional") if get(key) is not None},
        )
        return Candidate.of(
            contract, self.id, self.kind, priority=getattr(self._provider, "priority", PRIORITY), data=offer
        )


class FunctionProvider:
    """One function as a provider: its name and docstring describe it, and its annotations check its input."""

    def __init__(
        self, function: Callable[..., Any], effects: Iterable[str] | None, access: Access | None, priority: int
    ) -> None:
        if access not in (None, *get_args(Access)):
            raise CapabilityError("INVALID_CONFIG", f"access is {access!r}.", f"Use {', '.join(get_args(Access))}.")
        self.id = function.__name__
        self.priority = priority
        self._function, self._original = _checked(function), function
        parameters = inspect.signature(function, eval_str=True).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self._offer = {
            "id": f"app/{re.sub(r'[<>]', '', self.id)}",
            "name": self.id,
            "description": inspect.getdoc(function) or "",
            "effects": None if effects is None else tuple(effects),
            "access": access,
            "input": _input_schema(named) | {"additionalProperties": len(named) < len(parameters)},
            "positional": [p.name for p in named if p.kind != p.KEYWORD_ONLY],
        }
        if any(p.kind == p.VAR_POSITIONAL for p in parameters):  # a schema can't count these, so the call checks them
            self._offer |= {"input": None, "positional": ["*args"]}

    def discover(self, intent: str) -> list[dict[str, Any]]:
        """The function, whatever the intent: the resolver decides whether it fits."""
        return [self._offer]

    def execute(self, offer: Any, input: Any) -> Any:
        """Call the function."""
        args, kwargs = json_values.arguments(input)
        args, kwargs = _decoded(args), _decoded(kwargs)
        if rounded := _roundings(input):
            received = _checked(wraps(self._original)(lambda *args, **kwargs: [args, kwargs]))(*args, **kwargs)
            if not rounded.isdisjoint(_floats(received)):
                cause = f"{self.id} takes a float, which can't hold every digit of a number in the input."
                raise CapabilityError("INVALID_INPUT", cause, "Round the number, or annotate the parameter as Decimal.")
        return self._function(*args, **kwargs)


def _checked(function: Callable[..., Any]) -> Callable[..., Any]:
    return pydantic.validate_call(config={"arbitrary_types_allowed": True})(function)


def _roundings(input: Any) -> set[float]:
    """The floats that the numbers of an input would become, where that changes them."""
    long: list[Decimal] = []
    for batch in traversal.batches(input):
        long += batch.of(Decimal)
        if (integers := batch.of(int)) and max(max(integers), -min(integers)) > 2**53:
            long += (Decimal(number) for number in integers if abs(number) > 2**53)
    return {float(number) for number in long if numbers.as_double(number) is None and float(number) != number}


def _floats(value: Any) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    elif isinstance(value, pydantic.BaseModel):
        yield from _floats(dict(value))
    elif is_dataclass(value):
        yield from _floats([getattr(value, field.name, None) for field in fields(value)])
    elif isinstance(value, Collection) and not isinstance(value, str | bytes):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _floats(item)


def _input_schema(parameters: Sequence[inspect.Parameter]) -> dict[str, Any]:
    properties = {}
    definitions: dict[str, Any] = {}
    for parameter in parameters:
        try:
            schema = pydantic.TypeAdapter(
                Any if parameter.annotation is parameter.empty else parameter.annotation
            ).json_schema()
        except pydantic.PydanticUserError:  # a type with no JSON form
            schema = {}
        definitions |= schema.pop("$defs", {})
        properties[parameter.name] = {"anyOf": [schema, _BINARY]} if "binary" in str(schema) else schema
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    return {"type": "object", "properties": properties, "required": required} | (
        {"$defs": definitions} if definitions else {}
    )


def _decoded(value: Any) -> Any:
    if json_values.is_tagged(value) and value.keys() != {"$file"}:
        return float(value["$float"]) if "$float" in value else json_values.as_bytes(value)
    if isinstance(value, dict):
        return {key: _decoded(item) for key, item in value.items()}
    return [_decoded(item) for item in value] if isinstance(value, list) else value


def _finished(value: Any) -> Any:
    """Wait for an async provider on a loop of its own, since the caller's may be blocked on this very call."""
    if not inspect.isawaitable(value):
        return value
    import asyncio

    async def awaited(pending: Awaitable[Any]) -> Any:
        return await pending

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, asyncio.run, awaited(value)).result()


def _was_cut_off(error: BaseException | None) -> bool:
    """Whether a timeout or a broken connection is behind an error. HTTP clients wrap those in their own."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, TimeoutError | ConnectionResetError | ConnectionAbortedError | BrokenPipeError):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False
