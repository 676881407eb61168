"""A provider of another context, narrowed to the tools that were shared."""

from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from capability._host import Host
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.ports import (
    Candidate,
    Content,
    Outcome,
    Runner,
    Source,
    content_of,
)
from capability._model.receipt import Isolation
from capability._providers.config import creating, reading
from capability._providers.unusable import Unusable
from capability._session.contexts.environment import overlaid
from capability._store.context_registry import DEFAULT, Context, Loan
from capability._system.settings import Settings


class Borrowed(Content):
    """Offers only `ids`. The provider has a host of its own, so no other provider can name its variables."""

    def __init__(self, id: str, provider: Source, host: Host) -> None:
        self.id, self.kind = id, provider.kind
        self.ids: frozenset[str] = frozenset()
        self._provider, self._host = provider, host
        self._offered: list[Candidate] = []
        self._content = content_of(provider)
        self.offers_reads, self.loadable = self._content.offers_reads, self._content.loadable

    def find(self, need: Need, /) -> Sequence[Candidate]:
        """The shared tools that the provider still has."""
        listed = self._provider.find(need) if self.ids else ()
        offered = [replace(candidate, source=self.id) for candidate in listed if candidate.id in self.ids]
        if offered != self._offered or any(a.data is not b.data for a, b in zip(offered, self._offered, strict=True)):
            self._offered = offered
        return self._offered

    def answer(self, need: Need, /) -> tuple[Candidate, Any] | None:
        """The provider's tool for a question, if it has one and that is shared."""
        found = self._content.answer(need) if self.ids else None
        return (replace(found[0], source=self.id), found[1]) if found and found[0].id in self.ids else None

    def load(self, candidate: Candidate, file: str | None, visible: Sequence[Candidate], /) -> dict[str, Any]:
        """What the provider holds for a candidate."""
        return self._content.load(candidate, file, visible)

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """The provider's binding, under this source's id."""
        return self._provider.bind(replace(candidate, source=self._provider.id), need).replace(source=self.id)

    def open(self, binding: Binding, /) -> Runner:
        """The provider's runner. Raises STALE_BINDING for a tool that is not shared."""
        if binding.contract.id not in self.ids:
            raise CapabilityError("STALE_BINDING", f"{binding.contract.id} is not shared with this context.")
        return _Runner(self._provider, binding)

    def close(self) -> None:
        """End the provider."""
        self._provider.close()
        self._host.close()


class _Runner:
    """Shows the provider each binding as the provider made it."""

    def __init__(self, provider: Source, binding: Binding) -> None:
        self._source = provider.id
        self._runner = provider.open(binding.replace(source=provider.id))

    @property
    def isolation(self) -> Isolation:
        return self._runner.isolation

    @property
    def streams_files(self) -> bool:
        return getattr(self._runner, "streams_files", False)

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        return self._runner.call(binding.replace(source=self._source), input, out=out)

    def close(self) -> None:
        self._runner.close()


def borrow(borrower: Host, settings: Settings, lender: Context, loan: Loan, taken: Container[str]) -> Borrowed:
    """The source for a loan, given settings that hold no context's secrets. A fault of the lender's costs only it."""
    host = Host(settings)
    try:
        context = None if loan.context == DEFAULT else loan.context
        host = Host(replace(overlaid(settings, lender.env_file), context=context))
        host.providers_file = Path(loan.file)
        host.secrets = borrower.secrets  # what the borrower records and reports must be free of the lender's too
        host.secrets.add(*host.settings.credentials)
        provider = _provider(host, loan)
    except CapabilityError as error:
        provider = Unusable(loan.provider, "providers", "invalid", f"In the context {loan.context}: {error.message}")
    id = f"{loan.provider}@{loan.context}" if loan.provider in taken else loan.provider
    borrower.rests[provider.kind, id] = host.rest(provider)
    return Borrowed(id, provider, host)


def _provider(host: Host, loan: Loan) -> Source:
    entries = reading.read(Path(loan.file), host.settings.nameable)
    if not (named := [entry for entry in entries if str(entry.fields.get("id")) == loan.provider]):
        raise CapabilityError("INVALID_CONFIG", f"{loan.file} no longer has the provider {loan.provider}.")
    return creating.create(host, named)[0]
