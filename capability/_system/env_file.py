"""Files of `NAME=value` lines."""

import re
from pathlib import Path

from capability._model.errors import CapabilityError
from capability._system import disk

_LINE = re.compile(
    r"""[ \t]*(?:(?:export[ \t]+)?(?P<name>[A-Za-z_][\w.-]*)[ \t]*=
        (?:[ \t]*"(?P<double>(?:[^"\\\0]|\\.)*)" | [ \t]*'(?P<single>[^'\0]*)' | (?![ \t]*["'])(?P<bare>[^\n\0]*))
    )?[ \t]*(?:\#[^\n]*)?(?:\n|\Z)""",
    re.VERBOSE,
)


def read(path: Path) -> dict[str, str]:
    """The variables in a file, with `export`, quotes and comments as dotenv has them. Nothing is expanded or run."""
    text, position, variables = disk.read_text(path), 0, {}
    while position < len(text):
        line = _LINE.match(text, position)
        if line is None:
            number = text.count("\n", 0, position) + 1
            raise CapabilityError("INVALID_CONFIG", f"{path}: line {number} is not NAME=value.", "Check its quotes.")
        position = line.end()
        if line["double"] is not None:
            variables[line["name"]] = re.sub(r'\\([n"\\$])', lambda match: match[1].replace("n", "\n"), line["double"])
        elif line["single"] is not None:
            variables[line["name"]] = line["single"]
        elif line["name"]:
            variables[line["name"]] = re.split(r"\s#", line["bare"])[0].strip()
    return variables
