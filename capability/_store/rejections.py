"""The calls that a caller has turned down for an intent."""

from capability._model.hashing import digest
from capability._model.lock import wording
from capability._model.text import timestamp
from capability._store import Store
from capability._store.proofs import forget_for
from capability._store.uses import forget_uses

_KIND = "rejected"


def reject(store: Store, intent: str, call: str, caller: str | None) -> None:
    """Keep a call from an intent: it is no longer remembered for it, nor locked by a later `cap lock`.

    A named caller keeps it only from their own needs.
    """

    def makes_it(binding: str) -> bool:
        return (kept := store.bindings.get(binding)) is not None and kept.call == call

    with store.transaction():
        store.documents.put(_KIND, _prefix(intent, caller) + digest(call)[:24], {"call": call, "at": timestamp()})
        forget_for(store, intent, makes_it, caller)
        if caller is None:
            forget_uses(store, lambda use: wording(use["intent"]) == wording(intent) and makes_it(use["binding"]))


def rejected_calls(store: Store, intent: str, caller: str | None) -> tuple[str, ...]:
    """Each call that stands rejected."""
    return tuple(one["call"] for one in store.documents.all(_KIND, _prefix(intent, caller)).values())


def lift(store: Store, intent: str, call: str, caller: str | None) -> None:
    """Take a rejection back."""
    store.documents.delete(_KIND, _prefix(intent, caller) + digest(call)[:24])


def _prefix(intent: str, caller: str | None) -> str:
    return digest([caller, wording(intent)] if caller else wording(intent))[:24]
