"""What a package's README and loose comments say, for code whose own syntax says too little."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from capability.protocol import Parameter
from capability_binders.npm._mining.entries import Layout
from capability_binders.npm._mining.options import OPTIONS_NAME, fields_in_prose, tagged_fields
from capability_binders.npm._mining.parsing import prose

_HEADING = re.compile(r"(?m)^(#{1,6}) +(.*)$")
_CODE = re.compile(r"```.*?```", re.DOTALL)
_DECLARED = re.compile(r"\s*(?:export\s+)?(?:function\*?|var|let|const|class)?\s*(?:[\w$]+\.)*([\w$]+)\s*[(=:{]")
_LISTED = re.compile(r"(?m)^(?:\||\s*[-*] )?\s*\[?[*`]+(?:[\w$]*\.)*([\w$]+)(?:\([^\n]*?\))?[*`]+(.*)$")
_SECTION_CHARS = 2_000


class Manual:
    """Documentation by the name of what it is about."""

    def __init__(self, folder: Path, package: str) -> None:
        self._layout, self._package = Layout(folder), package

    def about(self, name: str) -> str:
        """What is written about a function; for `default`, about the package."""
        if name == "default":
            description = self._layout.manifest(self._layout.folder).get("description")
            return f"{description if isinstance(description, str) else ''}\n\n{self._readme[:_SECTION_CHARS]}".strip()
        last = name.rpartition(".")[2]
        return self._comments.get(last) or self._sections.get(last, "")

    def options(self, name: str) -> list[Parameter]:
        """The fields of a function's options object, from what is written about it, or else about options at all."""
        doc = self.about(name)
        own = [] if name == "default" else [*tagged_fields(doc), *fields_in_prose(doc, listed="option" in doc.lower())]
        return own or self._general_options

    def annotated(self, reply: dict[str, Any]) -> dict[str, Any]:
        """A guest's list of members, with what is written about each."""
        for member in reply["members"] if isinstance(reply["members"], list) else ():
            if isinstance(member, dict) and isinstance(name := member.get("name"), str):
                member["doc"] = self.about(name)
                if isinstance(parameters := member.get("parameters"), list):
                    parameters += self._further_options(name, parameters)
        return reply

    def _further_options(self, name: str, parameters: list[Any]) -> list[dict[str, Any]]:
        known = {str(parameter.get("name")) for parameter in parameters if isinstance(parameter, dict)}
        takes_options = name == "default" or any(map(OPTIONS_NAME.search, known))
        return [asdict(found) for found in self.options(name) if found.name not in known] if takes_options else []

    @cached_property
    def _readme(self) -> str:
        files = sorted(self._layout.folder.glob("[Rr][Ee][Aa][Dd][Mm][Ee]*"), key=lambda path: len(path.name))
        text = self._layout.read(files[0]).decode(errors="replace").replace("\r\n", "\n") if files else ""
        return re.sub(r"!?\[([^\[\]\n]*)\]\([^()\n]*\)", r"\1", re.sub(r"!\[[^\[\]\n]*\]\([^()\n]*\)", "", text))

    def _parts(self) -> Iterator[tuple[int, str, str]]:
        """Each heading's level and title, and the text below it."""
        pieces = _HEADING.split(self._readme)
        for marks, title, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            yield len(marks), title, body

    @cached_property
    def _sections(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for _, title, body in self._parts():
            if named := re.search(r"([\w$]+)\s?\(", title) or re.fullmatch(
                r"[`*]*(?:[\w$]*[.#])*([\w$]+)[`*]*", title.strip()
            ):
                found.setdefault(
                    named[1], "\n\n".join([_CODE.sub("", body).strip(), *_CODE.findall(body)])[:_SECTION_CHARS]
                )
        for name, rest in _LISTED.findall(self._readme):
            found.setdefault(name, rest.strip(" |:-—"))
        return found

    @cached_property
    def _general_options(self) -> list[Parameter]:
        text, level = "", 0
        for depth, title, body in self._parts():
            inside = 0 < level < depth
            level = level if inside else depth * bool(re.search(r"(?i)\b(options?|opts|configuration)\b", title))
            text += (f"\n- `{title.strip('`* ')}`" if inside else "") + body if level else ""
        return [*fields_in_prose(text, listed=True), *fields_in_prose(self._readme, listed=False)]

    @cached_property
    def _comments(self) -> dict[str, str]:
        main = self._layout.entry(self._package, ".").code
        source = self._layout.read(main).decode(errors="replace") if main else ""
        found = {}
        for piece in source.split("/**")[1:]:
            comment, _, code = piece.partition("*/")
            if (declared := _DECLARED.match(code[:300])) and "@private" not in comment:
                found[declared[1]] = prose(f"/**{comment}*/")
        return found
