"""Vectors by text, kept on disk so that no text is embedded twice."""

import contextlib
import hashlib
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from operator import mul
from pathlib import Path

from capability._ranking import adapter, shipped_vectors
from capability._ranking.embedding import DIMENSIONS, REVISION, SCALE, Embedder, Views
from capability._system import watch
from capability._system.settings import Settings

_TEXT_CHARS = 1_000  # the model reads 128 tokens
_LOOKUP = 500
_BATCH, _SKETCH_BATCH = 64, 2_000
_REPORT_SECONDS = 2
_ROWS_WORTH_NUMPY = 2_500  # fewer are multiplied in less time than importing it takes

_Make = Callable[[Sequence[Views]], list[bytes]]


class Vectors:
    """The model behind a cache that processes share. A cache that can't be used only costs time."""

    def __init__(self, settings: Settings) -> None:
        self.model = Embedder(settings)
        self._path = settings.cache / "ranking" / f"vectors-{REVISION[:8]}.sqlite"
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    def matrix(self, texts: Sequence[Views]) -> bytes:
        """The texts' vectors, end to end. Raises NoModel. Work done before an interruption is kept."""
        return self._cached(texts, list(map(key_of, texts)), self.model.embed, _BATCH)

    def request(self, intent: str) -> bytes:
        """The vector of `Embedder.embed_requests`."""
        return self._cached([(intent,)], [key_of((intent,), adapter.version())], self.model.embed_requests, 1)

    def sketches(self, texts: Sequence[Views]) -> bytes:
        """The same for the rough vectors of `Embedder.sketch`."""
        return self._cached(texts, [key_of(text, b"sketch") for text in texts], self.model.sketch, _SKETCH_BATCH)

    def close(self) -> None:
        """Release the model and the cache."""
        self.model.close()
        with self._lock:
            self._disconnect()

    def _cached(self, texts: Sequence[Views], keys: list[bytes], make: _Make, batch_size: int) -> bytes:
        known = shipped_vectors.find(keys)
        known |= self._read([key for key in keys if key not in known])
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            self.model.load()
            known |= self._made(missing, make, batch_size)
        return b"".join([known[key] for key in keys])

    def _made(self, texts: dict[bytes, Views], make: _Make, batch_size: int) -> dict[bytes, bytes]:
        keys, made, reported = list(texts), dict[bytes, bytes](), 0.0
        for start in range(0, len(keys), batch_size):
            watch.checkpoint()
            if len(keys) > 4 * batch_size and time.monotonic() > reported + _REPORT_SECONDS:
                watch.report(f"Indexing for search (once): {start:,} of {len(keys):,}")
                reported = time.monotonic()
            batch = keys[start : start + batch_size]
            if start:  # another process may be doing the same work
                made |= self._read(batch)
            batch = [key for key in batch if key not in made]
            vectors = make([_readable(texts[key]) for key in batch])
            made.update(rows := list(zip(batch, vectors, strict=True)))
            with self._forgiving(), self._connect() as database:
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        return made

    def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._forgiving():
            for start in range(0, len(keys), _LOOKUP):
                batch = keys[start : start + _LOOKUP]
                query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(batch))})"
                found.update(self._connect().execute(f"{query} AND length(vector) = {DIMENSIONS}", batch))
        return found

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (OSError, sqlite3.OperationalError):  # read-only, full or busy
                self._disconnect()
            except sqlite3.DatabaseError:  # damaged
                self._disconnect()
                for suffix in ("", "-wal", "-shm"):
                    with contextlib.suppress(OSError):
                        Path(f"{self._path}{suffix}").unlink()

    def _connect(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=5, check_same_thread=False)
            with contextlib.suppress(sqlite3.OperationalError):  # another process is switching it right now
                self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA synchronous = NORMAL")
            self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        return self._database

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None


def key_of(views: Views, kind: bytes = b"") -> bytes:
    """What a text's vector is kept under."""
    text = "\0".join(_readable(views)).encode()
    return hashlib.blake2b(text, digest_size=shipped_vectors.KEY_BYTES, person=kind).digest()


def _readable(views: Views) -> Views:
    return tuple(view[:_TEXT_CHARS].encode(errors="replace").decode() for view in views)


def between(one: bytes, other: bytes) -> bytes:
    """The vector whose cosine with any row is the mean of two vectors' cosines."""
    return bytes(
        round((a + b) / 2) % 256 for a, b in zip(*(memoryview(v).cast("b") for v in (one, other)), strict=True)
    )


def cosines(matrix: bytes, vector: bytes) -> list[float]:
    """How near each row is to a vector. The sums are of integers, so both ways of computing them agree exactly."""
    if len(matrix) < _ROWS_WORTH_NUMPY * DIMENSIONS and "numpy" not in sys.modules:
        rows, query = memoryview(matrix).cast("b"), memoryview(vector).cast("b").tolist()
        starts = range(0, len(rows), DIMENSIONS)
        return [sum(map(mul, rows[start : start + DIMENSIONS], query)) / SCALE**2 for start in starts]
    import numpy as np

    table = np.frombuffer(matrix, np.int8).reshape(-1, DIMENSIONS)
    # einsum neither copies the table nor wakes the BLAS threads, which spin.
    sums = np.einsum("ij,j->i", table, np.frombuffer(vector, np.int8).astype(np.int32))
    nearness: list[float] = (sums / SCALE**2).tolist()
    return nearness
