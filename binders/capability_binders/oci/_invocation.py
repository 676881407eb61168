"""An input read as one run of a command: its arguments, standard input and files."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any

from capability._sandbox import Held, held_in, hold
from capability.protocol import CapabilityError, Schema, json_values

_FILES = 200
_NAME_BYTES = 255
_STREAM: Schema = {"type": ["string", "object"], "description": "Text, or a $bytes object if it is not UTF-8."}

INPUT: Schema = {
    "type": "object",
    "properties": {
        "args": {"type": "array", "description": "In place of the image's CMD. A $file becomes that file's name."},
        "stdin": {"description": "Text, $bytes or $file. Any other value is sent as JSON."},
        "files": {"type": ["object", "array"], "description": "For the working folder: contents by name, or $files."},
    },
}
OUTPUT: Schema = {
    "type": ["object", "string"],
    "properties": {"exitCode": {"type": "integer"}, "stdout": _STREAM, "stderr": _STREAM},
}


@dataclass
class Invocation:
    """What one container is given."""

    args: list[str] = field(default_factory=list)
    stdin: Iterable[bytes] = ()
    files: dict[str, Held] = field(default_factory=dict)

    def add_file(self, name: str, content: Any) -> str:
        """Put a file or a folder in the working folder. Raises INVALID_INPUT unless the name stays inside it."""
        path, data = PurePosixPath(name), held_in(content) or hold(_content(content))
        too_long = any(len(part.encode()) > _NAME_BYTES for part in path.parts)
        if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in name or too_long:
            raise _invalid(f"{name!r} can't name a file in the working folder.", "Use a relative name, as in in/a.txt.")
        nested = any(path in other.parents or other in path.parents for other in map(PurePosixPath, self.files))
        if nested or self.files.setdefault(str(path), data) != data:
            raise _invalid(f"Two files clash at {name!r}.", "Give them other names under `files`.")
        if len(self.files) > _FILES:
            raise _invalid(f"There are more than {_FILES} files.", "Send an archive instead.")
        return str(path)

    def add_argument(self, value: Any) -> None:
        """Append an argument. Bytes are handed over as a file, whose name takes their place."""
        if json_values.is_binary(value):
            name = self.add_file(value.get("$file") or f"argument-{len(self.args) + 1}", value)
            self.args.append(f"./{name}" if name.startswith("-") else name)
        elif isinstance(value, str) and "\0" in value:
            raise _invalid(f"Argument {len(self.args) + 1} holds a NUL character.", "Send such data as `stdin`.")
        elif isinstance(value, str | int | float | Decimal):
            self.args.append(value if isinstance(value, str) else json_values.dumps(value))
        else:
            raise _invalid(f"Argument {len(self.args) + 1} is not text, a number or a file.", "Write it as text.")


def read_invocation(input: Any) -> Invocation:
    """Read `{args, stdin, files}`, or a function's arguments with `stdin` and `files` as its named ones."""
    args, named = ([], {}) if input is None else json_values.arguments(input)
    named = dict(named)
    more, stdin, files = named.pop("args", None), named.pop("stdin", None), named.pop("files", None) or {}
    if named:
        raise _invalid(f"An image takes no {next(iter(named))!r}.", "Use args, stdin and files.")
    if not isinstance(more, list | None):
        raise _invalid("`args` is not an array.", 'No shell splits it, so write each word apart: ["ls", "-l"].')
    invocation = Invocation(stdin=() if stdin is None else _content(stdin))
    for name, content in _by_name(files):
        invocation.add_file(name, content)
    for value in (*args, *(more or ())):
        invocation.add_argument(value)
    return invocation


def _by_name(files: Any) -> list[tuple[str, Any]]:
    if isinstance(files, dict) and not json_values.is_tagged(files):
        return list(files.items())
    listed = files if isinstance(files, list) else [files]
    if not all(json_values.is_tagged(file) and "$file" in file for file in listed):
        raise _invalid("`files` gives no names.", 'Write {"NAME": CONTENT} or [{"$file": PATH}].')
    return [(file["$file"], file) for file in listed]


def _content(value: Any) -> Iterable[bytes]:
    if json_values.is_binary(value):
        return json_values.pieces(value)
    return [(value if isinstance(value, str) else json_values.dumps(value)).encode()]


def _invalid(cause: str, remedy: str) -> CapabilityError:
    return CapabilityError("INVALID_INPUT", cause, remedy)
