"""A file's content as a value names it: by its digest, while a private copy waits on disk."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any, Self

from capability._model import limits

PREFIX = "sha256:"  # no base64 starts so


class Held(str):
    """What stands under `$bytes` in place of base64: `sha256:HEX`, and a `/` after it for a folder.

    The same text from a caller, a guest or the store is a plain `str`, and leads to no content.
    """

    size: int
    path: PurePath  # of the copy; a folder has none
    members: "Mapping[str, Held | None] | None" = None  # a folder's, by relative name; None is a folder in it

    @property
    def sha256(self) -> str:
        """The bare digest."""
        return self.removeprefix(PREFIX).removesuffix("/")

    @property
    def fits_a_value(self) -> bool:
        """Whether it could also be written as base64, in which case it is hashed as that."""
        return self.members is None and self.size <= limits.FILE_BYTES

    def pieces(self) -> Iterator[bytes]:
        """A file's content. Each piece but the last is a multiple of three bytes long, so their base64 joins up."""
        raise NotImplementedError

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def held_in(value: Any) -> Held | None:
    """The content of a value that is one held file or folder."""
    return content if isinstance(value, dict) and isinstance(content := value.get("$bytes"), Held) else None
