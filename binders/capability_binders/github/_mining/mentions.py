"""Where documentation, tests and examples speak of a candidate."""

import re
from collections import defaultdict
from typing import Any

from capability.protocol import checkpoint, clip
from capability_binders.github._layout import role_of
from capability_binders.github._mining.reading import Found, Reading
from capability_binders.github._mining.routes import shape, stated_routes

_PER_ROLE = 2
_EXCERPT_CHARS = 160
# A name counts where it is called or marked as code, a command where a line starts with it, a path where it is quoted.
_CALLED = re.compile(r"([A-Za-z_$][\w$]*+)(?:\(|`)")
_RUN = re.compile(r"(?:^\s*(?:[$>] )?|`)(?:(?:npx|uvx|python3?|node)(?: -m)? )?(?:\./)?([\w][\w./-]*+)(?: ([\w-]+))?")
_REQUESTED = re.compile(r"""\.(get|post|put|patch|delete)\(\s*["'`](/[^"'`?]*)""")


class Mentions:
    """An index of the first line in each file that uses each name."""

    def __init__(self, reading: Reading) -> None:
        self._texts = reading.texts
        self._places: dict[tuple[str, str], dict[str, tuple[int, str]]] = defaultdict(dict)
        for path, text in reading.of(("",), "docs", "example", "test"):
            checkpoint()
            for number, line in enumerate(text.split("\n"), 1):
                keys = [("function", name) for name in _CALLED.findall(line)]
                keys += [("cli", name) for words in _RUN.findall(line) for name in (words[0], " ".join(words))]
                keys += [("http", shape(name)) for name, _, _ in stated_routes(line)]
                keys += [("http", shape(f"{method.upper()} {route}")) for method, route in _REQUESTED.findall(line)]
                for key in keys:
                    self._places[key].setdefault(path, (number, line))

    def evidence(self, found: Found) -> list[dict[str, Any]]:
        """Where it is declared, and then a few of its uses."""
        *owners, name = found.name.removesuffix(".default").split(".") if found.kind == "function" else [found.name]
        # A method's name alone could be any class's.
        owner = owners[-1] if owners and found.facts.get("form") in ("method", "static") else ""
        evidence = [{"kind": role_of(found.file), "file": found.file, "line": found.line}]
        counts = dict.fromkeys(("docs", "example", "test"), 0)
        for path, (number, line) in self._places.get((found.kind, shape(name)), {}).items():
            role = role_of(path)
            if counts[role] < _PER_ROLE and owner in self._texts[path] and (path, number) != (found.file, found.line):
                counts[role] += 1
                evidence.append(
                    {"kind": role, "file": path, "line": number, "text": clip(line.strip(), _EXCERPT_CHARS)}
                )
        return evidence
