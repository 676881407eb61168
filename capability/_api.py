"""The front door: `need()`, `aneed()` and `Resolver`."""

import atexit
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from capability._model.binding import Access
from capability._model.callers import checked_labels, checked_name
from capability._model.json_values import copied
from capability._model.need import ABSENT
from capability._model.ports import Candidate
from capability._model.resolution import Resolution
from capability._options import Configuration, Options
from capability._providers.script.languages import read_script
from capability._resolve.intake import build_need
from capability._run.budget import Budget
from capability._run.terms import Terms
from capability._session.session import Session
from capability._session.sessions import Sessions
from capability._system.awaiting import off_loop
from capability._system.watch import watching
from capability._workflows.deciding import Decisions

T = TypeVar("T")


class Resolver:
    """Resolves needs against one set of providers, under one policy. Use it from any number of threads.

    providers, policy: a JSON or YAML file, or the same data.
    context: the name of a set of providers, policy and secrets; see `cap context`.
    acquire: look for packages when no prepared tool fits.
    live_search: also send intents to the registries that have a search.
    locked: run only the bindings in the nearest lock file, or in this one, with no search.
    indexes: static indexes to look in before any package; by default those in CAPABILITY_INDEX.
    keep_values: put inputs and outputs in receipts, beside their hashes.
    max_calls, max_seconds: each caller's budget; with `task`, it is shared by every process that names that task.
    """

    def __init__(
        self,
        *,
        providers: Configuration = None,
        policy: Configuration = None,
        context: str | None = None,
        acquire: bool = True,
        live_search: bool = False,
        locked: bool | str | os.PathLike[str] = False,
        keep_values: bool = False,
        max_calls: int | None = None,
        max_seconds: float | None = None,
        task: str | None = None,
        indexes: Iterable[str | os.PathLike[str]] | None = None,
    ) -> None:
        options = Options(
            providers=providers,
            policy=policy,
            context=context,
            acquire=acquire,
            live_search=live_search,
            locked=locked,
            keep_values=keep_values,
            indexes=_indexes(indexes),
        )
        self._session = Session(options)
        self._budget = Budget(calls=max_calls, seconds=max_seconds, task=task)

    def need(
        self,
        intent: str,
        *,
        input: Any = ABSENT,
        examples: Iterable[Any] = (),
        packages: Iterable[str] = (),
        symbol: str | None = None,
        call: str | None = None,
        script: str | os.PathLike[str] | None = None,
        remember: bool = False,
        id: str | None = None,
        reject: str | Iterable[str] = (),
        effects: Iterable[str] | None = None,
        out: str | Path | None = None,
        execute: bool = False,
        approved: bool = False,
        idempotency_key: str | None = None,
        caller: str | None = None,
        labels: Mapping[str, str | int] | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> Resolution:
        """Resolve a need. Without `execute`, nothing runs.

        `script` is your own code for it, as text or a Path; with `remember`, it answers this need here from then on.
        `reject` takes a wrong answer's `call`, or a candidate's id; that is not chosen for this intent again.
        `approved` is the host's consent to this need and to later calls of its ability: never pass a model's word
        for it. A run that fails is a `failed` resolution; a mistake in the need or the set-up raises CapabilityError.
        `caller` is the person or service that asks, and owns this need's approvals, key, budget and result. It and
        `labels` go into the receipts. Take both from your own sign-in, never from a model.
        """
        caller = None if caller is None else checked_name(caller, "The caller's name")
        need = build_need(
            intent,
            input=input if input is ABSENT else copied(input),  # what is approved and hashed must not change
            examples=examples,
            packages=packages,
            effects=effects,
            symbol=symbol,
            call=call,
            out=out,
            id=id,
            reject=(reject,) if isinstance(reject, str) else tuple(reject),
            reach=self._session.lifecycle.reach(caller),
            script=None if script is None else read_script(script),
            remember=bool(remember) or None,
        )
        terms = Terms(
            execute=execute,
            approved=approved is True,
            idempotency_key=idempotency_key,
            budget=self._budget.of(caller),
            caller=caller,
            labels=checked_labels(labels),
        )
        with watching(progress):
            if self._session.options.indexes:
                from capability._workflows.published import install_for

                install_for(self._session, need, terms)
            return self._session.lifecycle.resolve(need, terms)

    async def aneed(self, intent: str, **arguments: Any) -> Resolution:
        """`need` without blocking the event loop. Cancelling the task stops the work."""
        return await off_loop(lambda: self.need(intent, **arguments))

    @property
    def approvals(self) -> Decisions:
        """The requests that wait in this resolver's context, to `list`, `approve` and `deny`."""
        return Decisions(self._session)

    def search(self, intent: str, *, limit: int = 10) -> list[Candidate]:
        """The best candidates, with `id`, `name` and `score`. Nothing is downloaded or run."""
        return self._session.catalogue.search(build_need(intent), limit)[0]

    async def asearch(self, intent: str, *, limit: int = 10) -> list[Candidate]:
        """`search` without blocking the event loop."""
        return await off_loop(lambda: self.search(intent, limit=limit))

    @overload
    def register(
        self, provider: T, /, *, effects: Iterable[str] | None = None, access: Access | None = None, priority: int = 10
    ) -> T: ...
    @overload
    def register(
        self, /, *, effects: Iterable[str] | None = None, access: Access | None = None, priority: int = 10
    ) -> Callable[[T], T]: ...
    def register(
        self,
        provider: Any = None,
        /,
        *,
        effects: Iterable[str] | None = None,
        access: Access | None = None,
        priority: int = 10,
    ) -> Any:
        """Add a provider, which is tried before any package. It also works as a decorator.

        Give a function, with the `effects` that it has (unknown unless stated), its `access` and a `priority` (lowest
        first); an object with `id`, `priority`, `discover(intent)` and `execute(offer, input)`; or a
        `protocol.Source`.
        """
        from capability._providers.application import ApplicationSource, FunctionProvider

        if provider is None:
            return lambda function: self.register(function, effects=effects, access=access, priority=priority)
        if hasattr(provider, "bind"):
            self._session.sources.add(provider)
        else:
            is_function = callable(provider) and not hasattr(provider, "discover")
            adapted = FunctionProvider(provider, effects, access, priority) if is_function else provider
            self._session.sources.add(ApplicationSource(adapted))
        return provider

    def close(self) -> None:
        """End every worker and server that this resolver started."""
        self._session.close()

    async def aclose(self) -> None:
        """`close` without blocking the event loop."""
        import asyncio

        await asyncio.to_thread(self.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _indexes(given: Iterable[str | os.PathLike[str]] | None) -> tuple[str, ...]:
    if given is None:
        return tuple(os.environ.get("CAPABILITY_INDEX", "").split())
    return tuple(os.fspath(one) for one in ([given] if isinstance(given, str | os.PathLike) else given))


class _Shared(Resolver):
    def __init__(self, session: Session) -> None:
        self._session, self._budget = session, Budget()


_sessions = Sessions()
atexit.register(_sessions.close)


def need(
    intent: str,
    *,
    providers: Configuration = None,
    policy: Configuration = None,
    context: str | None = None,
    acquire: bool = True,
    locked: bool | str | os.PathLike[str] = False,
    **arguments: Any,
) -> Resolution:
    """`Resolver.need` on a resolver that lasts as long as the process, so that abilities stay warm."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("CAPABILITY_"))
    chosen: dict[str, Any] = {"providers": providers, "policy": policy, "context": context, "locked": locked}
    key = repr((Path.cwd(), settings, chosen, acquire))
    return _Shared(
        _sessions.get(key, lambda: Session(Options(acquire=acquire, indexes=_indexes(None), **chosen)))
    ).need(intent, **arguments)


async def aneed(intent: str, **arguments: Any) -> Resolution:
    """`need` without blocking the event loop. Cancelling the task stops the work."""
    return await off_loop(lambda: need(intent, **arguments))
