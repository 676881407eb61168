"""What binders share in checking a lock against its bytes, and against where those came from."""

import hashlib
from collections.abc import Callable, Sequence

from capability._artifacts import ArtifactCache, Sink
from capability.protocol import OPAQUE, Binding, CapabilityError, Contract
from capability_binders._shared.packages import CONTAINED


def mislabelled(cause: str) -> CapabilityError:
    """The error for a lock whose bytes are not what it says."""
    return CapabilityError("LOCK_DRIFT", cause, "Change a lock with `cap lock`, not by hand.")


def as_published(
    cache: ArtifactCache, binding: Binding, contract_id: str, read_licences: Callable[[], Sequence[str | None]]
) -> Binding:
    """A registry package's binding with true labels. Bytes don't change, so each closure is read and checked once."""
    key = ["attested", 1, binding.locator, [artifact.document() for artifact in binding.artifacts], binding.details]
    if (licences := cache.recall(key)) is None:
        cache.remember(key, licences := read_licences())
    artifacts = tuple(item.replace(license=licence) for item, licence in zip(binding.artifacts, licences, strict=True))
    contract = Contract(
        id=contract_id,
        version=str(artifacts[0].version),
        name=artifacts[0].name.partition(":")[2],
        effects=(OPAQUE,),
        metadata=binding.contract.metadata,
    )
    return binding.replace(contract=contract, artifacts=artifacts, authority=CONTAINED)


def served_digest(locked: str, download: Callable[[Sink], object]) -> str:
    """The digest of what an origin serves now, by the algorithm of the locked one. Nothing is kept."""
    hasher = hashlib.new(algorithm := locked.partition(":")[0])
    download(hasher.update)
    return f"{algorithm}:{hasher.hexdigest()}"
