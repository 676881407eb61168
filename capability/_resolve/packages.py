"""Meeting a need with a package: one that is remembered, else one that is found."""

from contextlib import nullcontext
from dataclasses import replace

from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.selection import Chosen, Selection, Unmet
from capability._resolve import remembered
from capability._resolve.catalogue import Catalogue
from capability._run.trials import Trials
from capability._store.uses import asking
from capability._system.named_locks import NamedLocks

_proving = NamedLocks()


def select(catalogue: Catalogue, need: Need, trials: Trials, *, recall: bool = True, min_score: float = 0) -> Selection:
    """Without `recall`, search even if the need was met before."""
    if not catalogue.options.acquire:
        if need.packages:
            raise CapabilityError("INVALID_INPUT", "A package is named, but acquiring packages is turned off.")
        return Unmet()
    # Callers that bring the same examples at once wait for the first one's proof instead of repeating it.
    with _proving.take(digest(asking(need))) if need.examples else nullcontext():
        if recall and (known := remembered.recall(catalogue, need, trials)):
            return known
        from capability._resolve.acquisition import acquire

        found = remembered.review(catalogue, need, trials, acquire(catalogue, need, trials, min_score))
        if not isinstance(found, Chosen):
            return found
        new = replace(found, is_new=True)
        if found.assurance != "examples":
            return new
        remembered.keep(catalogue, need, new, for_locks=False)
        return found
