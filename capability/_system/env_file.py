"""Files of `NAME=value` lines."""

from io import StringIO
from pathlib import Path

from capability._model.errors import CapabilityError
from capability._system import disk


def read(path: Path) -> dict[str, str]:
    """The variables in a file, with `export`, quotes and comments as dotenv has them. Nothing is expanded or run."""
    from dotenv.parser import parse_stream  # `dotenv_values` would skip a broken line

    lines = list(parse_stream(StringIO(disk.read_text(path))))
    for key, value, (text, start), error in lines:
        if error or (key and (value is None or "\0" in key + value)):
            number = start + text.removesuffix(text.lstrip()).count("\n")
            raise CapabilityError("INVALID_CONFIG", f"{path}: line {number} is not NAME=value.", "Check its quotes.")
    return {line.key: line.value or "" for line in lines if line.key}
