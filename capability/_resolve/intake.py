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
from capability._resolve.references import Loader, Reach, allowed_path

ANYWHERE = Reach()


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
    reach: Reach = ANYWHERE,
    **where: Any,
) -> Need:
    """Check a need and resolve its references, which must be within `reach`. `where` says where to look."""
    if not isinstance(intent, str) or not intent.strip():
        raise CapabilityError("INVALID_INPUT", "The intent is empty.", "Say in a few words what you want done.")
    if len(intent) > limits.INTENT_CHARS:
        cause = f"The intent is longer than {limits.INTENT_CHARS:,} characters."
        raise CapabilityError("TOO_LARGE", cause, "Put data in the input, not in the intent.")
    loader = Loader(reach)
    pairs = [_example(example, loader) for example in examples or ()]
    if len(pairs) > limits.EXAMPLES:
        raise CapabilityError("TOO_LARGE", f"There are more than {limits.EXAMPLES} examples.", "Two or three will do.")
    loaded = None if input is ABSENT else loader.load(input, limits.STREAMED_BYTES)
    return Need(
        intent=json_values.plain(intent.strip()),
        input=loaded,
        files=tuple(dict.fromkeys(loader.handed.named)),
        members=tuple(loader.handed.members),
        notes=loader.handed.notes,
        has_input=input is not ABSENT,
        examples=tuple(pairs),
        packages=tuple(dict.fromkeys(_reference(text, reach) for text in _several(packages or ()))),
        effects=None if effects is None else tuple(_several(effects)),
        symbol=symbol or None,
        call=call or None,
        out=_out(out, reach) if out else None,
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


def with_input(need: Need, value: Any, reach: Reach = ANYWHERE) -> Need:
    """The same need with another input."""
    loader = Loader(reach)
    loaded, handed = loader.load(value, limits.STREAMED_BYTES), loader.handed
    read = {"files": (*need.files, *handed.named), "members": (*need.members, *handed.members), "notes": handed.notes}
    return need.replace(input=loaded, has_input=True, **read)


def load_input(value: Any, reach: Reach = ANYWHERE) -> Any:
    """Boundary data with its references resolved."""
    return Loader(reach).load(value, limits.STREAMED_BYTES)


def _out(path: str | Path, reach: Reach) -> str:
    real, is_folder = reach.path(path), str(path).endswith("/")
    if real.exists() and real.is_dir() != is_folder:
        remedy = "Name the file to write, or end a folder's name with /."
        raise CapabilityError("INVALID_INPUT", f"{path} is {'not ' * is_folder}a folder.", remedy)
    # Afterwards it would be too late: the call would have had its effects, and its result would be lost.
    folder = next(parent for parent in (real / "_" if is_folder else real).parents if os.access(parent, os.F_OK))
    if not (folder.is_dir() and os.access(folder, os.W_OK)) and not real.is_char_device():
        raise CapabilityError("FILE_ERROR", f"{path} can't be written: {folder} is not a writable folder.")
    return str(real).rstrip("/") + "/" if is_folder else str(real)


def _several(values: Iterable[str]) -> Iterable[str]:
    return [str(values)] if isinstance(values, str | Path) else values


def _example(example: Any, loader: Loader) -> Example:
    kind = type(example) if isinstance(example, Example) else Example
    if isinstance(example, Example):
        example = example.input, example.output
    elif isinstance(example, Mapping) and example.keys() == {"input", "output"}:
        example = example["input"], example["output"]
    if not isinstance(example, list | tuple) or len(example) != 2:
        cause = "An example is not a pair."
        raise CapabilityError("INVALID_INPUT", cause, 'Write (input, output) or {"input": ..., "output": ...}.')
    output = json_values.inlined(loader.load(json_values.copied(example[1]), limits.FILE_BYTES))
    for tagged in tagged_values(output):
        if "$bytes" in tagged:
            tagged.pop("$file", None)  # an expected file is its content, whatever it is called
    return kind(input=loader.load(json_values.copied(example[0]), limits.FILE_BYTES), output=output)


def _reference(text: str, reach: Reach) -> str:
    match = re.fullmatch(r"(?:([A-Za-z][A-Za-z0-9_-]*):)?\s*(\S.*)", str(text).strip())
    if not match or match[2].endswith(":"):
        raise CapabilityError("INVALID_INPUT", f"{text!r} names no package.", "Write NAME, pypi:NAME or npm:NAME.")
    scheme, rest = (match[1] or "pypi").lower(), match[2]
    if rest.startswith(("/", ".", "~", "file:")) or (rest.endswith((".whl", ".tgz")) and "://" not in rest):
        if rest.startswith("//"):
            raise CapabilityError("INVALID_INPUT", f"{text!r} is an address, not a package.", "Name the package.")
        rest = str(allowed_path(rest.removeprefix("file://").removeprefix("file:"), reach.folders, reach.start))
    return f"{scheme}:{rest}"
