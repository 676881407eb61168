"""What a `SKILL.md` says about itself (https://agentskills.io/specification), read as people really write it."""

import json
import re
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from typing import Any

from capability._model.errors import CapabilityError
from capability._model.text import clip
from capability._system.yaml import parse_yaml

RELATIONS = ("requires", "complements", "alternatives", "conflicts", "supersedes")

_FRONT = re.compile(
    r"\A(?P<before>(?:\s|\ufeff|<!--(?:(?!-->).)*-->)*+)---+[^\S\n]*\n(?P<yaml>.*?)^(?:---+|\.\.\.)[^\S\n]*$",
    re.DOTALL | re.MULTILINE,
)
_FIELD = re.compile(r"(?P<indent> *)(?P<key>[\w.-]+) *:(?P<value>(?!//).*)")
_NOT_IMPLICIT = re.compile(rb"""(?im)^[^#\n]*\ballow_implicit_invocation *: *["']?(false|no)\b""")
_PROSE = ("name", "description")
_FRONT_CHARS = 32_000
_NAME_CHARS = 128
_DESCRIPTION_CHARS = 4_000
_RELATED_NAMES = 100
_ALIASES = 50  # each can multiply what is read


@dataclass(frozen=True, slots=True)
class Declaration:
    """`relations` gives, for each kind that is declared, the names of other skills."""

    name: str
    description: str
    relations: dict[str, list[str]]
    notices: list[str]
    manual: bool  # whether only a person is to start it


def declaration(text: str, folder_name: str, for_codex: bytes = b"") -> Declaration:
    """Read the front matter, and `agents/openai.yaml`. Raises INVALID_SKILL with the reason for skipping the skill."""
    if not (front := _FRONT.match(text)):
        if not text.strip():
            raise _invalid("it is empty")
        is_open = text.lstrip().startswith("---")
        raise _invalid("its front matter has no closing ---" if is_open else "it has no front matter between --- lines")
    if len(front["yaml"]) > _FRONT_CHARS:
        raise _invalid(f"its front matter is longer than {_FRONT_CHARS:,} characters")
    fields = _fields(front["yaml"], front["before"].count("\n") + 1)
    description = fields.get("description")
    if not (description := _text(description)):
        raise _invalid("its description is not text" if fields.get("description") else "it has no description")
    name = clip(_text(fields.get("name")), _NAME_CHARS)
    notices = [] if name else [f"It declares no name, so it has its folder's: {folder_name}."]
    relations = _relations(fields, notices)
    flag = fields.get("disable-model-invocation", fields.get("disable_model_invocation"))
    manual = str(flag).lower() in ("true", "yes", "on", "1") or bool(_NOT_IMPLICIT.search(for_codex))
    return Declaration(name or folder_name, clip(description, _DESCRIPTION_CHARS), relations, notices, manual)


def _fields(yaml: str, offset: int) -> dict[str, Any]:
    lines = [re.sub(r"^[^\S\n]+", lambda m: " " * len(m[0].expandtabs(2)), line) for line in yaml.split("\n")]
    if len(re.findall(r"[\s\[,]\*\w+(?=[\s\],])", yaml)) > _ALIASES:
        raise _invalid(f"its front matter has more than {_ALIASES} aliases")
    # Prose comes first, since "Fix issue #12" is valid YAML that would lose its end without a word.
    try:
        fields = _parsed(_quoted(lines, everything=False), offset)
    except CapabilityError as error:
        try:
            fields = _parsed(_quoted(lines, everything=True), offset)
        except CapabilityError:
            raise _invalid(error.message.removesuffix(".")) from None
    if fields is not None and not isinstance(fields, dict):
        raise _invalid("its front matter is not a list of `key: value` lines")
    return {key.lower(): value for key, value in (fields or {}).items()}


def _parsed(lines: list[str], offset: int) -> Any:
    return parse_yaml("\n" * offset + "\n".join(lines), "its front matter")  # so that line numbers are the file's


def _quoted(lines: list[str], *, everything: bool) -> list[str]:
    """Put quotes around the name and description, or around every value that YAML refuses as it stands."""
    result, at = list(lines), 0
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    while at < len(lines):
        start, field = at, _FIELD.fullmatch(lines[at])
        at += 1
        if not field:
            continue
        depth, value = len(field["indent"]), field["value"].strip()
        is_prose = depth == margin and field["key"].lower() in _PROSE
        if not is_prose and (not value or value.startswith("#")):
            continue
        may_wrap = is_prose and field["key"].lower() == "description"
        more = list(takewhile(partial(_continues, depth=depth, loosely=may_wrap), islice(lines, at, None)))
        at += len(more)
        if is_prose or everything:
            result[start:at] = _rewritten(field, more, is_prose=is_prose)
    return result


def _continues(line: str, depth: int, *, loosely: bool) -> bool:
    if not line.strip() or len(line) - len(line.lstrip()) > depth:
        return True
    return loosely and not _FIELD.fullmatch(line) and not line.lstrip().startswith(("#", '"', "'"))


def _rewritten(field: re.Match[str], more: list[str], *, is_prose: bool) -> list[str]:
    head, first = f"{field['indent']}{field['key']}: ", field["value"].strip()
    as_written = [head + first, *more]
    words = " ".join(" ".join([first, *more]).split())
    is_plain = is_prose and words and not re.match(r"""["'|>#]|- |(~|null|\[\]|\{\})$""", words)
    if not is_plain and _is_yaml(as_written):
        return as_written
    if field["key"].lower() == "name" or "  #" in first:  # a comment, set off as people set them off
        words = re.sub(r" +#.*" if field["key"].lower() == "name" else r"  +#.*", "", first)
    words = re.sub(r"^[|>][-+]?(?: |$)", "", words)
    if len(words) > 1 and words[0] == words[-1] and words[0] in "\"'":
        words = words[1:-1]
    return [head + json.dumps(words, ensure_ascii=False), *[""] * len(more)]


def _is_yaml(lines: list[str]) -> bool:
    try:
        _parsed(lines, 0)
    except CapabilityError:
        return False
    return True


def _text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    return " ".join(value.split()) if isinstance(value, str) else ""


def _relations(fields: dict[str, Any], notices: list[str]) -> dict[str, list[str]]:
    """The standard has no relations, so people put them at the top, or in `metadata` with or without a prefix."""
    holders = [holder for holder in (fields, fields.get("metadata")) if isinstance(holder, dict)]
    holders += [holder.get(key) for holder in holders for key in ("relations", "relationships")]  # type: ignore[misc]
    relations: dict[str, list[str]] = {}
    for key, value in (pair for holder in holders if isinstance(holder, dict) for pair in holder.items()):
        if (kind := key.lower().rpartition(".")[2]) not in RELATIONS or not value:
            continue
        if isinstance(value, str):
            value = re.split(r"[,;\n]" if re.search(r"[,;]", value) else r"\s", value.strip("[] \n"))
        if not (isinstance(value, list) and all(isinstance(name, str | int) for name in value)):
            notices.append(f"Its `{clip(key, _NAME_CHARS)}` is not a list of names, so it was not followed.")
            continue
        names = filter(None, (clip(str(name).strip(" \"'"), _NAME_CHARS) for name in value))
        relations[kind] = list(dict.fromkeys([*relations.get(kind, ()), *names]))[:_RELATED_NAMES]
    return relations


def _invalid(reason: str) -> CapabilityError:
    return CapabilityError("INVALID_SKILL", reason)
