"""The traces of calls that began and have no receipt."""

import time

from capability._model import limits
from capability._model.text import timestamp
from capability._store.database import Database

_DUE = """kind = 'attempt' AND iif(json_valid(document),
          json_extract(document, '$.harmless') AND json_extract(document, '$.startedAt') < ?, 0)"""


def recent_since() -> str:
    """The earliest start of a call that still counts as recent."""
    return timestamp(time.time() - limits.SPENT_SECONDS)


def expire(database: Database) -> None:
    """Drop the old ones that could have no effect outside a sandbox. Any other is the only record of its call."""
    if database.rows(f"SELECT 1 FROM documents WHERE {_DUE} LIMIT 1", since := recent_since()):
        with database.transaction(erasing=True):
            database.rows(f"DELETE FROM documents WHERE {_DUE}", since)
