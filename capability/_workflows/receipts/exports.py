"""Receipts leaving the store, with a signed head that says which of them belong together."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._store import Store
from capability._store.receipts import is_whole
from capability._workflows.receipts.in_toto import wrapped
from capability._workflows.receipts.selection import Filter, select
from capability._workflows.receipts.verification import verify_store


def json_lines(store: Store, wanted: Filter) -> Iterator[str]:
    """The receipts, then the head."""
    head, count = store.receipts.snapshot()
    if head and is_whole(head) and head["sequence"] and not wanted and store.receipts.archived() is None:
        # Copied as it is, so that a damaged store can still be handed over, damage and all.
        yield from islice(store.receipts.texts(), count)
        yield json_values.dumps(head | {"publicKey": store.receipts.existing_key().public.hex()})
    else:
        yield from map(json_values.dumps, _vouched_for(store, wanted))


def in_toto(store: Store, wanted: Filter) -> Iterator[str]:
    """One DSSE envelope for each receipt. The last one also carries the head."""
    documents = _vouched_for(store, wanted)
    receipt = next(documents)
    for following in documents:
        yield wrapped(receipt, store.receipts.key, following if "headVersion" in following else None)
        receipt = following


def _vouched_for(store: Store, wanted: Filter) -> Iterator[dict[str, Any]]:
    """The matching receipts, then a head. That of a selection lists its sequence numbers and its filter."""
    if store.receipts.is_unused():
        _ = store.receipts.key
    head, _count = store.receipts.snapshot()
    if (broken := verify_store(store).broken) or not head:  # a new signature over a broken chain would hide the break
        cause = broken.message if broken else "The signed head is missing."
        raise CapabilityError("CHAIN_BROKEN", cause, "Only a whole JSON Lines export can be made.")
    key, ranges = store.receipts.key, list[list[int]]()
    for receipt in select(store, wanted):
        if receipt["sequence"] > head["sequence"]:
            break
        if ranges and ranges[-1][1] == receipt["sequence"] - 1:
            ranges[-1][1] += 1
        else:
            ranges.append([receipt["sequence"]] * 2)
        yield receipt
    # The head of an empty chain stays here, since it would vouch for an emptied store.
    if wanted or not ranges or ranges[0][0] > 1:
        terms = {"ranges": ranges, "filter": {name: value for name, value in vars(wanted).items() if value}}
        head, _digest = key.sign({name: value for name, value in head.items() if name != "signature"} | terms)
    yield head | {"publicKey": key.public.hex()}
