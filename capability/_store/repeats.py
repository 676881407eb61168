"""What is kept under idempotency keys. A result goes in time, but its key stays used."""

from collections.abc import Collection

from capability._model import json_values
from capability._model.text import timestamp
from capability._store.database import Database

KIND = "repeat"

_EMPTY = """UPDATE documents SET document = json_remove(
                document, '$.result', '$.error', '$.files', '$.content', '$.notes', '$.expiresAt')"""
_DUE = "kind = 'repeat' AND json_extract(document, '$.expiresAt') <= ?"


def expire(database: Database) -> None:
    """Drop the results whose time is up."""
    if database.rows(f"SELECT 1 FROM documents INDEXED BY expiring_results WHERE {_DUE} LIMIT 1", timestamp()):
        with database.transaction(erasing=True):
            database.rows(f"{_EMPTY} WHERE {_DUE}", timestamp())


def erase(database: Database, receipt_ids: Collection[str]) -> None:
    """Drop the results of some calls."""
    theirs = "kind = 'repeat' AND json_extract(document, '$.receiptId') IN (SELECT value FROM json_each(?))"
    with database.transaction(erasing=True):
        database.rows(f"{_EMPTY} WHERE {theirs}", json_values.dumps(list(receipt_ids)))
