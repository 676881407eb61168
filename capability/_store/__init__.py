"""What the home folder keeps: receipts, the signing key, approvals, journals, bindings and small records."""

from contextlib import suppress
from pathlib import Path

from capability._model.errors import CapabilityError
from capability._store import attempts, repeats
from capability._store.approvals import Approvals
from capability._store.bindings import Bindings
from capability._store.database import Database
from capability._store.documents import Documents
from capability._store.journals import Journals
from capability._store.receipts import Receipts


class Store:
    """Safe to share between threads, and between processes."""

    def __init__(self, home: Path) -> None:
        self.database = Database(home / "store.sqlite3")
        self.transaction = self.database.transaction
        self.documents = Documents(self.database)
        self.receipts = Receipts(self.database, home / "receipts.key")
        self.approvals = Approvals(self.database)
        self.journals = Journals(self.database, home / "journals-in-use")
        self.bindings = Bindings(self.documents)
        with suppress(CapabilityError):  # a store that can't be written can still be read
            repeats.expire(self.database)
            attempts.expire(self.database)

    def close(self) -> None:
        """Close the database."""
        self.database.close()
