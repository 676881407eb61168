"""Turning what a caller passed into a checked Need."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.json_values import tagged_values
from capability._model.need import ABSENT, Example, Need
from capability._system import disk

Folders = Sequence[Path] | None


def build_need(
    intent: str,
    *,
    input: Any = ABSENT,
    examples: Iterable[Any] = (),
    packages: Iterable[str] = (),
    effects: Iterable[str] | None = None,
    symbol: str | None = None,
    call: str | None = None,
    out: str | Path | None = None,
    folders: Folders = None,
    **where: Any,
) -> Need:
    """Check a need and load its files, which must lie in `folders` if any are given. `where` says where to look."""
    if not isinstance(intent, str) or not intent.strip():
        raise CapabilityError("INVALID_INPUT", "The intent is empty.", "Say in a few words what you want done.")
    if len(intent) > limits.INTENT_CHARS:
        cause = f"The intent is longer than {limits.INTENT_CHARS:,} characters."
        raise CapabilityError("TOO_LARGE", cause, "Put data in the input, not in the intent.")
    files: list[str] = []
    pairs = [_example(example, folders, files) for example in examples or ()]
    if len(pairs) > limits.EXAMPLES:
        raise CapabilityError("TOO_LARGE", f"There are more than {limits.EXAMPLES} examples.", "Two or three will do.")
    loaded = None if input is ABSENT else load_input(input, folders, files)
    return Need(
        intent=json_values.plain(intent.strip()),
        input=loaded,
        files=tuple(dict.fromkeys(files)),
        has_input=input is not ABSENT,
        examples=tuple(pairs),
        packages=tuple(dict.fromkeys(_reference(text, folders) for text in _several(packages or ()))),
        effects=None if effects is None else tuple(_several(effects)),
        symbol=symbol or None,
        call=call or None,
        out=str(_out(out, folders)) if out else None,
        **where,
    )


def named_software(
    input: Any,
    *,
    python: str | None = None,
    python_version: str | None = None,
    oci: str | None = None,
    oci_args: Sequence[str] = (),
) -> tuple[list[str], Any]:
    """The packages and input that the arguments of `metabolize` stand for."""
    if (python_version and not python) or (oci_args and not oci):
        raise CapabilityError("INVALID_INPUT", "A Python version needs its package, and image arguments their image.")
    packages = [f"pypi:{python}{f'=={python_version}' if python_version else ''}"] if python else []
    if oci_args:
        input = {**(input if isinstance(input, dict) else {}), "args": list(oci_args)}
    return packages + ([f"oci:{oci}"] if oci else []), input


def with_input(need: Need, value: Any, folders: Folders) -> Need:
    """The same need with another input."""
    files = list(need.files)
    loaded = load_input(value, folders, files)
    return need.replace(input=loaded, has_input=True, files=tuple(files))


def load_input(value: Any, folders: Folders, files: list[str] | None = None) -> Any:
    """Boundary data with each `$file` read now, so that what is approved, run and hashed is the same content.

    The real path of each is added to `files`.
    """
    value = json_values.plain(value)
    if len(json_values.dumps(value)) > limits.INPUT_BYTES:
        raise CapabilityError("TOO_LARGE", f"The input is larger than {limits.INPUT_BYTES // limits.MIB} MiB.")
    room = limits.FILE_BYTES
    for tagged in tagged_values(value):
        if "$file" in tagged and not isinstance(tagged["$file"], str):
            raise CapabilityError("INVALID_INPUT", "$file takes a path as a string.")
        if "$file" in tagged:
            path = Path(tagged["$file"])
            if "$bytes" not in tagged:
                real = allowed_path(path, folders)
                tagged |= json_values.binary(disk.read_bytes(real, limits.FILE_BYTES, follow_links=folders is None))
                if files is not None:
                    files.append(str(real))
            tagged["$file"] = path.name if path.name not in ("", "..") else "file"
        room -= len(json_values.as_bytes(tagged) or b"")
        if room < 0:
            raise CapabilityError("TOO_LARGE", f"The files total more than {limits.FILE_BYTES // limits.MIB} MiB.")
    return value


def allowed_path(path: str | Path, folders: Folders) -> Path:
    """The real location of a path. Raises PERMISSION_DENIED if that is outside the folders that the host allowed."""
    try:
        real = Path(path).expanduser().resolve()
        str(real).encode()
    except UnicodeEncodeError:  # no receipt or approval could name it
        cause = f"The path {str(path)!a} is not UTF-8 text."
        raise CapabilityError("INVALID_INPUT", cause, "Rename it, or use a UTF-8 locale.") from None
    except (ValueError, RuntimeError, OSError) as error:
        raise CapabilityError("INVALID_INPUT", f"{str(path)!r} is not a usable path: {error}.") from None
    if folders is not None and not any(real.is_relative_to(folder.resolve()) for folder in folders):
        allowed = ", ".join(map(str, folders)) or "none"
        cause = f"{path} is outside the folders that the host allowed ({allowed})."
        remedy = 'Use a path in one of them, or send an input file as {"$bytes": BASE64}.'
        raise CapabilityError("PERMISSION_DENIED", cause, remedy)
    return real


def _out(path: str | Path, folders: Folders) -> Path:
    if (real := allowed_path(path, folders)).is_dir():
        raise CapabilityError("INVALID_INPUT", f"{path} is a folder.", "Name the file to write.")
    # Afterwards it would be too late: the call would have had its effects, and its result would be lost.
    folder = next(parent for parent in real.parents if os.access(parent, os.F_OK))
    if not (folder.is_dir() and os.access(folder, os.W_OK)) and not real.is_char_device():
        raise CapabilityError("FILE_ERROR", f"{path} can't be written: {folder} is not a writable folder.")
    return real


def _several(values: Iterable[str]) -> Iterable[str]:
    return [str(values)] if isinstance(values, str | Path) else values


def _example(example: Any, folders: Folders, files: list[str]) -> Example:
    kind = type(example) if isinstance(example, Example) else Example
    if isinstance(example, Example):
        example = example.input, example.output
    elif isinstance(example, Mapping) and example.keys() == {"input", "output"}:
        example = example["input"], example["output"]
    if not isinstance(example, list | tuple) or len(example) != 2:
        cause = "An example is not a pair."
        raise CapabilityError("INVALID_INPUT", cause, 'Write (input, output) or {"input": ..., "output": ...}.')
    output = load_input(json_values.copied(example[1]), folders, files)
    for tagged in tagged_values(output):
        tagged.pop("$file", None)  # an expected file is its content, whatever it is called
    return kind(input=load_input(json_values.copied(example[0]), folders, files), output=output)


def _reference(text: str, folders: Folders) -> str:
    match = re.fullmatch(r"(?:([A-Za-z][A-Za-z0-9_-]*):)?\s*(\S.*)", str(text).strip())
    if not match or match[2].endswith(":"):
        raise CapabilityError("INVALID_INPUT", f"{text!r} names no package.", "Write NAME, pypi:NAME or npm:NAME.")
    scheme, rest = (match[1] or "pypi").lower(), match[2]
    if rest.startswith(("/", ".", "~", "file:")) or (rest.endswith((".whl", ".tgz")) and "://" not in rest):
        if rest.startswith("//"):
            raise CapabilityError("INVALID_INPUT", f"{text!r} is an address, not a package.", "Name the package.")
        rest = str(allowed_path(rest.removeprefix("file://").removeprefix("file:"), folders))
    return f"{scheme}:{rest}"
