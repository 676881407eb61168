"""The built-ins and the installed capabilities, as one source."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capability._host import Host
from capability._model.binding import Binding, Contract
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.ports import Candidate, Runner
from capability._providers.binders import Binders
from capability._providers.native import builtins

if TYPE_CHECKING:
    from capability._providers.native.releases import Release

INSTALLED = "installed"  # the kind of the store's records
_INSTALLED_PRIORITY = 10


class NativeSource:
    """It sees an install at once, also in a resolver that is already running.

    `folder` holds the snapshots; it is in the home folder unless a project is only being tried.
    """

    id = kind = "native"

    def __init__(self, host: Host, folder: Path | None = None) -> None:
        self._host = host
        self.folder = folder or host.settings.home / "native"
        self.binders = Binders(host)
        self._builtins = [self._candidate(contract, priority=0) for contract in builtins.CONTRACTS]
        self._listed: tuple[dict[str, Any], list[Candidate]] = {}, self._builtins

    def find(self, need: Need, /) -> Sequence[Candidate]:
        """Every capability, whatever the need."""
        records = self._host.store.documents.all(INSTALLED) if self.folder.is_dir() else {}
        if records != self._listed[0]:
            from capability._providers.native.releases import Release

            releases = map(Release.model_validate, records.values())
            self._listed = records, self._builtins + [c for release in releases for c in self.candidates(release)]
        return self._listed[1]

    def candidates(self, release: "Release") -> list[Candidate]:
        """The capabilities of one release."""
        bindings = [(release.binding(export), export.terms.intents) for export in release.exports]
        return [
            self._candidate(b.contract, priority=_INSTALLED_PRIORITY, phrases=intents, notices=b.notices, data=b)
            for b, intents in bindings
        ]

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """Pin a capability to its snapshot and its locked dependencies."""
        assert candidate.contract
        binding: Binding = candidate.data or builtins.bind(candidate.contract, self.id)
        return binding

    def open(self, binding: Binding, /) -> Runner:
        """Get ready to call. Raises STALE_BINDING if the code is no longer here."""
        if "functions" in binding.details:
            from capability._providers.native.opening import Hooked

            return Hooked(self._host, binding, self.folder, self.binders)
        if any(builtins.bind(contract, self.id).digest == binding.digest for contract in builtins.CONTRACTS):
            return builtins.BuiltinRunner()
        raise CapabilityError("STALE_BINDING", f"{binding.locator} is not a built-in of this release.")

    def close(self) -> None:
        """Release what fetched dependencies."""
        self.binders.close()

    def _candidate(self, contract: Contract, **fields: Any) -> Candidate:
        return Candidate.of(contract, self.id, self.kind, **fields)
