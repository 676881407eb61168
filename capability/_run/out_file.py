"""Putting a call's files, or its result, where the caller's `out` says: all of it, or nothing."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._model.held import Held, held_in
from capability._model.need import Need
from capability._model.text import clip, inert
from capability._system import disk, holding

_SAMPLE_BYTES = 8_000
_BINARY = (
    *(".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".bmp", ".ico", ".mp3", ".wav", ".mp4"),
    *(".xlsx", ".xls", ".docx", ".pptx", ".odt", ".ods", ".epub", ".zip", ".gz", ".7z", ".tar", ".parquet", ".sqlite"),
)
_SANDBOX_PATH = re.compile(r"/capability/.+|(/[^/\n]+)*?/capability-(scratch|files)-[^/\n]+/.+")  # or in landlock mode


def members(need: Need, files: Mapping[str, Held] | None) -> list[Path]:
    """Where files would go in the `out` folder. Nobody could be asked about these before the call named them."""
    return [Path(need.out, name) for name in files or ()] if need.out and need.out.endswith("/") else []


def write_out(need: Need, value: Any, files: Mapping[str, Held]) -> tuple[Mapping[str, Held], list[Path]]:
    """Write, and give the files with the path of each. Raises CapabilityError with nothing changed."""
    assert need.out
    if need.out.endswith("/"):
        paths = members(need, files)
    elif len(files) > 1:
        cause = f"The call wrote {len(files)} files ({clip(inert(', '.join(files)), 300)}), and `out` names one."
        raise CapabilityError("INVALID_OUTPUT", cause, "End `out` with / to take them all, or put the rest in TMPDIR.")
    else:
        paths = [Path(need.out)]
        files = files or {paths[0].name: _as_file(need, paths[0], value)}
        if paths[0].exists() and not paths[0].is_file():  # /dev/null, a named pipe
            with disk.replacing(paths[0], follow_links=False) as stream:
                stream.writelines(next(iter(files.values())).pieces())
            return files, paths
    disk.write_all({path: content.pieces() for path, content in zip(paths, files.values(), strict=True)})
    return files, paths


def _as_file(need: Need, path: Path, value: Any) -> Held:
    """Bytes and text are written as they are, and other data as JSON."""
    if (content := held_in(value)) and content.members is None:
        return content
    if (data := json_values.as_bytes(value)) is None:
        if what := _not_content(need, path, value):
            remedy = "Input files are read-only, so the call has to return the new content, or save it to a new file"
            remedy += " in its working folder."
            raise CapabilityError("INVALID_OUTPUT", f"The call returned {what}, so {path} was not written.", remedy)
        data = (value if isinstance(value, str) else json_values.dumps(value, indent=2) + "\n").encode()
    return holding.hold([data])


def _not_content(need: Need, path: Path, value: Any) -> str | None:
    """What a value is, if it reports on the work and can't be the file's new content."""
    if value is None:
        return "nothing"
    is_text = isinstance(value, str)
    if need.out in need.files or need.out in need.members:
        if is_text and (not value or ("\n" not in value and value.rpartition("/")[2] == path.name)):
            return "no new content for its input"
        if not is_text and not (path.suffix.lower() == ".json" and isinstance(value, list | dict)):
            return "data rather than a new version of its input"
    if is_text and len(value) < _SAMPLE_BYTES and _SANDBOX_PATH.fullmatch(value):
        return "a path inside its sandbox"
    if path.is_file():
        with disk.reading(path, follow_links=False) as file:
            if b"\0" in file.read(_SAMPLE_BYTES):
                return f"{'text' if is_text else 'data'} rather than a binary file like the one that is there"
    if path.suffix.lower() in _BINARY and not (is_text and value.startswith("%PDF")):
        return f"{'text' if is_text else 'data'} rather than the bytes of a {path.suffix} file"
    return None
