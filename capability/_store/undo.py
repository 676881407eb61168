"""What a rollback hook will need. Receipts hold only hashes, so the values are kept beside them until it has run."""

import os
from collections.abc import Callable
from typing import Any

from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.receipt import Receipt
from capability._model.text import timestamp
from capability._store import Store

_KIND = "undo"


def keep(store: Store, binding: Binding, input: Any, values: dict[str, Any]) -> None:
    """Note a call that has just returned. Its receipt does not exist yet, and will be matched by hashes and time."""
    key = f"{binding.digest}/{digest(input)}/{os.urandom(8).hex()}"
    store.documents.put(_KIND, key, {"undoVersion": "1", "at": timestamp(), **values})


def forget(store: Store, project: str) -> None:
    """Drop the values of a project's runs, once its hooks are gone."""
    for key in store.documents.all(_KIND):
        binding = store.bindings.get(key.partition("/")[0])
        if binding and binding.locator.partition("==")[0] == project:
            store.documents.delete(_KIND, key)


def is_rollback(binding: Binding) -> bool:
    """Whether a binding stands for a rollback hook. It has a scope of its own, so it is approved separately."""
    return bool(binding.details.get("rollback"))


def take(store: Store, receipt: Receipt) -> Callable[[], None]:
    """Take a run's values, so that nobody else undoes it, and give the function that puts them back."""
    with store.transaction():
        key, record = values_of(store, receipt)
        store.documents.delete(_KIND, key)
    return lambda: store.documents.put(_KIND, key, record)


def values_of(store: Store, receipt: Receipt) -> tuple[str, dict[str, Any]]:
    """The key and the record of what a run left to undo. Raises ROLLBACK_UNAVAILABLE."""
    assert receipt.binding
    for key, record in store.documents.all(_KIND, f"{receipt.binding.digest}/{receipt.input_hash}/").items():
        during = receipt.started_at <= record["at"] <= receipt.ended_at
        if during and receipt.output_hash in (None, digest(record["output"])):
            return key, record
    cause = f"{receipt.receipt_id} left nothing to undo: it was rolled back already, had no effects, or never returned."
    raise CapabilityError("ROLLBACK_UNAVAILABLE", cause)
