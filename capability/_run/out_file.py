"""Putting a result in the file that the caller named."""

from pathlib import Path
from typing import Any

from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._system import disk

_SAMPLE_BYTES = 8_000


def write_out(need: Need, value: Any) -> None:
    """Write bytes and text as they are, and other data as JSON. Raises CapabilityError with the file unchanged."""
    assert need.out
    path, data = Path(need.out), json_values.as_bytes(value)
    if data is None:
        if what := _not_content(need, path, value):
            remedy = "A function that edits its file in place works on a copy; use one that returns or saves it."
            raise CapabilityError("INVALID_OUTPUT", f"The call returned {what}, so {path} was not written.", remedy)
        data = (value if isinstance(value, str) else json_values.dumps(value, indent=2) + "\n").encode()
    with disk.replacing(path, follow_links=False) as file:
        file.write(data)


def _not_content(need: Need, path: Path, value: Any) -> str | None:
    """What a value is, if it reports on the work and can't be the file's new content."""
    if value is None:
        return "nothing"
    is_text = isinstance(value, str)
    if need.out in need.files:
        if is_text and (not value or ("\n" not in value and value.rpartition("/")[2] == path.name)):
            return "no new content for its input"
        if not is_text and not (path.suffix.lower() == ".json" and isinstance(value, list | dict)):
            return "data rather than a new version of its input"
    if path.is_file():
        with disk.reading(path, follow_links=False) as file:
            if b"\0" in file.read(_SAMPLE_BYTES):
                return f"{'text' if is_text else 'data'} rather than a binary file like the one that is there"
    return None
