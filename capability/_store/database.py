"""The SQLite file in the home folder: its format, its migrations and its transactions."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from capability._model.errors import CapabilityError, disk_error

# What an audit asks about. A damaged receipt must stay storable, so that verification can name it.
AUDITED = """iif(json_valid(document), json_extract(document, '$.startedAt', '$.caller', '$.labels', '$.status',
                 '$.approval.approver', '$.capability.id'), NULL)"""

# Step N takes the store from format N to N + 1. A released step is never edited: add another.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE receipts (sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, document TEXT NOT NULL)""",
        """CREATE TABLE approvals (id TEXT PRIMARY KEY, state TEXT NOT NULL, expires_at TEXT NOT NULL,
                                   document TEXT NOT NULL)""",
        """CREATE INDEX live_approvals ON approvals (state, expires_at)""",
        """CREATE TABLE documents (kind TEXT NOT NULL, key TEXT NOT NULL, document TEXT NOT NULL,
                                   PRIMARY KEY (kind, key))""",
    ),
    (
        """CREATE TABLE approval_keys (key TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (key, id)) WITHOUT ROWID""",
        """CREATE INDEX keys_of_approval ON approval_keys (id)""",
        """INSERT INTO approval_keys
           SELECT json_extract(document, '$.argumentsHash'), id FROM approvals
           WHERE state IN ('pending', 'approved', 'denied')
           UNION SELECT json_extract(subject.value, '$.scope'), approvals.id
           FROM approvals, json_each(document, '$.subjects') AS subject
           WHERE state = 'approved' AND json_extract(document, '$.standing')""",
        """CREATE TABLE journals (id TEXT PRIMARY KEY, expires_at TEXT NOT NULL, document TEXT NOT NULL)""",
        """CREATE TABLE journal_calls (id TEXT PRIMARY KEY, journal TEXT NOT NULL, tool TEXT NOT NULL,
                                       input_hash TEXT NOT NULL, state TEXT NOT NULL, expires_at TEXT,
                                       input TEXT, outcome TEXT)""",
        """CREATE INDEX calls_of_journal ON journal_calls (journal)""",
        """CREATE INDEX expiring_calls ON journal_calls (expires_at)""",
        f"""CREATE INDEX receipts_for_audits ON receipts (sequence, {AUDITED})""",
        """CREATE INDEX expiring_results ON documents (json_extract(document, '$.expiresAt')) WHERE kind = 'repeat'""",
    ),
)

_BUSY_SECONDS = 60


def _connect(name: Path | str, *, uri: bool = False) -> sqlite3.Connection:
    return sqlite3.connect(name, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=uri)


def _copy_of(path: Path) -> sqlite3.Connection:
    """A temporary copy, which SQLite deletes. The original's log counts too, though no index can be made beside it."""
    has_log, has_index = (Path(f"{path}-{suffix}").exists() for suffix in ("wal", "shm"))
    mode = "immutable=1" if not has_log else "mode=ro" if has_index else "mode=ro&vfs=unix-none"
    with closing(_connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as original:
        if not has_index:
            original.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the index in memory
        original.backup(copy := _connect(""))
    return copy


class Database:
    """One connection, shared by threads. Other processes may have the same file open.

    A file that can't be written, such as a backup, is read through a private copy, which takes no writes either.
    """

    def __init__(self, path: Path, migrations: Sequence[Sequence[str]] = MIGRATIONS) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._erased = False
        with self._guarded():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not path.exists():  # opening and closing a live file would drop this process's SQLite locks
                path.touch(mode=0o600)
            self.read_only = not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
            self._connection = _copy_of(path) if self.read_only else _connect(path)
            self._connection.execute("PRAGMA synchronous = FULL")
            self._connection.execute("PRAGMA secure_delete = ON")
            if self._format(len(migrations)) < len(migrations):
                self._migrate(migrations)
            self._connection.execute(f"PRAGMA query_only = {self.read_only}")

    def check_writable(self) -> None:
        """Raise STORE_ERROR if nothing can be recorded."""
        if self.read_only:
            remedy = "Its receipts can be listed and verified. To run anything, set CAPABILITY_HOME to another folder."
            raise CapabilityError("STORE_ERROR", f"{self.path} can't be written.", remedy)

    def rows(self, query: str, *parameters: Any) -> list[Any]:
        """Run one statement."""
        with self._guarded():
            return self._connection.execute(query, parameters).fetchall()

    @contextmanager
    def transaction(self, *, erasing: bool = False, synced: bool = True) -> Iterator[None]:
        """Hold the write lock; all of it is on disk at the end, or none. An inner transaction joins the outer one.

        With `erasing`, what it deletes is also taken out of the write-ahead log. Without `synced`, it outlasts the
        process but reaches the disk only with the next transaction that is synced.
        """
        with self._guarded():
            self._erased |= erasing
            if self._connection.in_transaction:
                yield
                return
            try:
                if not synced:
                    self._connection.execute("PRAGMA synchronous = NORMAL")
                self._connection.execute("BEGIN" if self.read_only else "BEGIN IMMEDIATE")
                yield
                self._connection.commit()
            finally:
                self._connection.rollback()
                if not synced:
                    self._connection.execute("PRAGMA synchronous = FULL")
            if self._erased:
                self._empty_log()

    @property
    def in_transaction(self) -> bool:
        """Whether what this thread writes now may still be rolled back."""
        with self._lock:
            return self._connection.in_transaction

    def copy_to(self, path: Path) -> None:
        """Write the store as it is at one moment. Other processes go on meanwhile."""
        with self._guarded(), closing(_connect(path)) as copy:
            self._connection.backup(copy)

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            self._connection.close()

    def _empty_log(self) -> None:
        # It waits for no other process: if one is in the way, the next transaction tries again.
        self._connection.execute("PRAGMA busy_timeout = 0")
        try:
            self._erased = bool(self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
        finally:
            self._connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def _format(self, newest: int) -> int:
        found: int = self.rows("PRAGMA user_version")[0][0]
        if found > newest:
            cause = f"{self.path} has format {found}, and this release reads up to format {newest}."
            raise CapabilityError("STORE_TOO_NEW", cause, "Upgrade Capability. The store was not changed.")
        return found

    def _migrate(self, migrations: Sequence[Sequence[str]]) -> None:
        if not self.read_only:
            self._use_write_ahead_log()
        with self.transaction():
            for step in migrations[self._format(len(migrations)) :]:  # another process may have been first
                for statement in step:
                    self._connection.execute(statement)
            self._connection.execute(f"PRAGMA user_version = {len(migrations)}")

    def _use_write_ahead_log(self) -> None:
        # SQLite skips its busy handler when two processes change the journal mode at once.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise disk_error(error) from None
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY":
                self.check_writable()
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
                raise CapabilityError("DISK_FULL", f"The disk is full ({self.path}).", "Free some space.") from None
            remedy = "Check the disk's free space and the file's permissions, or set CAPABILITY_HOME to another folder."
            raise CapabilityError("STORE_ERROR", f"{self.path} could not be used: {error}.", remedy) from None
