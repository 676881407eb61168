"""What launching has shown about this machine, kept in the cache so that it is found out once."""

import contextlib
from pathlib import Path
from typing import Any

from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._system import disk

_FORMAT = 1


class Findings:
    """Answers by question. One that is missing, damaged or cannot be saved is only found out again."""

    def __init__(self, cache: Path, *, afresh: bool = False) -> None:
        self._folder = cache / "sandbox"
        self._afresh = afresh

    def get(self, question: tuple[Any, ...]) -> Any:
        """The remembered answer, or None."""
        with contextlib.suppress(CapabilityError, KeyError, TypeError):
            saved = disk.read_document(self._path(question))
            if not self._afresh and saved["digest"] == digest(saved["answer"]):
                return saved["answer"]
        return None

    def put(self, question: tuple[Any, ...], answer: Any) -> None:
        """Remember an answer; None forgets it."""
        with contextlib.suppress(CapabilityError, OSError):
            if answer is None:
                self._path(question).unlink()
            else:
                disk.write_document(self._path(question), {"answer": answer, "digest": digest(answer)})

    def _path(self, question: tuple[Any, ...]) -> Path:
        return self._folder / f"{question[0]}-{digest([_FORMAT, ascii(question)])[:16]}.json"
