"""Listing, forgetting and ejecting the bindings that have met needs."""

from collections.abc import Sequence
from typing import Any

from capability import _plans
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._providers.script.languages import language_of
from capability._store import Store
from capability._store import proofs as remembered
from capability._store.proofs import Proof
from capability._store.uses import forget_uses


def by_binding(store: Store) -> dict[str, list[Proof]]:
    """The proofs of each binding's digest, newest first."""
    met: dict[str, list[Proof]] = {}
    for proof in remembered.proofs(store):
        met.setdefault(proof.binding, []).append(proof)
    return met


def listed(store: Store) -> list[dict[str, Any]]:
    """A summary of each, newest first."""
    return [summary(one, proofs) for digest, proofs in by_binding(store).items() if (one := store.bindings.get(digest))]


def find(store: Store, reference: str) -> Binding:
    """A binding by its id or digest, a start of either, or the intent that it met."""
    met = {proof.binding for proof in remembered.proofs(store, reference)}
    if len(met) > 1:
        raise CapabilityError("AMBIGUOUS", f"{len(met)} bindings met that need.", "Use an id from `cap bindings list`.")
    wanted = met.pop() if met else reference.strip().removeprefix("binding_")
    if not wanted or not (binding := store.bindings.get(wanted)):
        raise CapabilityError("NOT_FOUND", f"No one binding is called {reference!r}.", "See `cap bindings list`.")
    return binding


def summary(binding: Binding, proofs: list[Proof]) -> dict[str, Any]:
    """A binding's call, and the needs that it met."""
    latest = proofs[0].document() if proofs else {}
    fields = {"id": binding.id, "digest": binding.digest, "call": binding.call, "locator": binding.locator}
    fields |= {name: latest[name] for name in ("intent", "assurance", "provenAt") if latest}
    return fields | {"intents": list(dict.fromkeys(proof.intent for proof in proofs))}


def forget(store: Store, references: Sequence[str]) -> dict[str, Any]:
    """Forget some bindings, or with no references all of them."""
    with store.transaction():
        known = by_binding(store).keys()
        digests = sorted({find(store, one).digest for one in references} or known)
        if unknown := [digest for digest in digests if digest not in known]:
            raise CapabilityError("NOT_FOUND", f"No need is remembered for binding_{unknown[0][:20]}.")
        needs = sum(remembered.forget(store, digest) for digest in digests)
        forget_uses(store, lambda use: use["binding"] in digests)
    return {"forgotten": [f"binding_{digest[:20]}" for digest in digests], "needs": needs}


def program(store: Store, reference: str | None) -> dict[str, str]:
    """A binding, by default the newest, as ordinary `code`."""
    if not (reference := reference or next(iter(by_binding(store)), None)):
        raise CapabilityError("NOT_FOUND", "No binding is remembered yet.", "Run `cap need` first.")
    if not (plan := (binding := find(store, reference)).plan):
        raise CapabilityError("INVALID_INPUT", f"{binding.call} is not a library call, so there is no code to print.")
    script = binding.script
    code = language_of(script).program(script, binding) if script else _plans.dialect(plan.language).program(binding)
    return {"id": binding.id, "language": plan.language, "code": code}
