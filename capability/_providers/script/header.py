"""A script's header: a PEP 723 block in its language's comments. It is the only place that grants are read from."""

import re
import tomllib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from capability._model import hosts, limits
from capability._model.binding import OPAQUE, Authority
from capability._model.errors import CapabilityError
from capability._model.need import Script
from capability._model.text import clip

COMMENTS = {"python": "#", "javascript": "//"}

_TOOL = re.compile(r"[\w.@-]+/[^\s*]+", re.ASCII)
_SIZE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([MG])(i?)B?", re.IGNORECASE)
_UV_ORIGINS = {"sources", "index", "index-url", "extra-index-url", "find-links"}


@dataclass(frozen=True)
class Header:
    """What a script declares. `lines` are the numbers of the block's first and last, if it has one."""

    dependencies: tuple[str, ...] = ()
    requires_python: str | None = None
    tools: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    seconds: float | None = None
    memory_bytes: int | None = None
    lines: tuple[int, int] | None = None

    @property
    def authority(self) -> Authority:
        """What a script with this header may do."""
        effects = (OPAQUE, "network.connect") if self.hosts else (OPAQUE,)
        if self.tools or self.hosts:
            note = "It runs in a sandbox, and reaches only the tools and hosts in its header."
            return Authority(complete=False, effects=effects, note=note)
        note = "It runs only in a sandbox with no network, and sees only the files that it is handed."
        return Authority(complete=False, effects=effects, contained=True, note=note)


def invalid(cause: str, remedy: str = "", line: int | None = None) -> CapabilityError:
    """The error for a script that is refused unrun."""
    where = f"The script, line {line}: " if line else ""
    return CapabilityError("INVALID_SCRIPT", where + cause, remedy, {"line": line} if line else None)


def openings(text: str, language: str) -> list[re.Match[str]]:
    """The lines that open a header in a language's comments."""
    return list(re.finditer(rf"(?m)^{COMMENTS[language]} ?/// ?script[ \t]*$", text))


@lru_cache(maxsize=256)
def header_of(script: Script) -> Header:
    """Raises INVALID_SCRIPT."""
    if not (opened := openings(script.text, script.language)):
        return Header()
    first, *others = (script.text.count("\n", 0, match.start()) + 1 for match in opened)
    if others:
        raise invalid("a second header begins.", "Put everything in the first.", others[0])
    content = _content(script.text.split("\n")[first:], COMMENTS[script.language], first)
    try:
        table = tomllib.loads("\n" * first + "\n".join(content))  # so that its errors have the script's line numbers
    except (ValueError, RecursionError) as error:
        raise invalid(f"The script's header is not TOML: {error}.", 'Write dependencies = ["NAME", ...].') from None
    _table(table, "the header", ("dependencies", "requires-python", "tool"))
    tools = _table(table.get("tool", {}), "[tool]")
    if origins := _table(tools.get("uv", {}), "[tool.uv]").keys() & _UV_ORIGINS:
        cause = f"The header's tool.uv.{min(origins)} is not followed, so its packages would come from elsewhere."
        raise invalid(cause, "Remove it. Packages come from the indexes that this machine is set up with.")
    own = _table(tools.get("capability", {}), "[tool.capability]", ("tools", "hosts", "seconds", "memory"))
    if not isinstance(python := table.get("requires-python"), str | None):
        raise invalid("The header's requires-python is not text.", 'Write it as ">=3.11".')
    return Header(
        dependencies=_texts(table, "dependencies"),
        requires_python=python,
        tools=tuple(map(_tool, _texts(own, "tools"))),
        hosts=tuple(map(_host, _texts(own, "hosts"))),
        seconds=_seconds(own.get("seconds")),
        memory_bytes=_memory(own.get("memory")),
        lines=(first, first + len(content) + 1),
    )


def _content(lines: list[str], comment: str, first: int) -> list[str]:
    content: list[str] = []
    for line in lines:
        if line.strip() and not line.startswith(comment):
            break
        if (bare := line.removeprefix(comment).strip()) == "///":
            return content
        content.append(bare)
    raise invalid("the header that begins here is not closed.", f"End it with the line `{comment} ///`.", first)


def _table(value: Any, name: str, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise invalid(f"The header's {name} is not a table.")
    if keys and (unknown := value.keys() - set(keys)):
        remedy = "dependencies comes first; tools, hosts, seconds and memory go under [tool.capability]."
        raise invalid(f"There is no key {clip(min(unknown), 80)!r} in {name}.", remedy)
    return value


def _texts(table: dict[str, Any], key: str) -> tuple[str, ...]:
    values = table.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise invalid(f"The header's {key} is not a list of strings.", f'Write {key} = ["...", "..."].')
    if len(values) > limits.SCRIPT_HEADER_ITEMS:
        raise invalid(f"The header lists more than {limits.SCRIPT_HEADER_ITEMS} {key}.")
    return tuple(dict.fromkeys(value.strip() for value in values))


def _tool(text: str) -> str:
    if not (_TOOL.fullmatch(text) and text.isprintable()):
        raise invalid(f"The header's tool {clip(text, 80)!r} is not a tool's id.", "Write PROVIDER/TOOL in full.")
    return text


def _host(text: str) -> str:
    try:
        return hosts.grant(text)
    except ValueError:
        cause = f"The header's host {clip(text, 80)!r} is not a host."
        raise invalid(cause, "Write HOST, HOST:PORT or *.DOMAIN.") from None


def _seconds(value: Any) -> float | None:
    if value is not None and not (type(value) in (int, float) and 0 < value <= limits.SCRIPT_SECONDS):
        raise invalid(f"The header's seconds is not a number above 0 and at most {limits.SCRIPT_SECONDS}.")
    return float(value) if value else None


def _memory(value: Any) -> int | None:
    if value is None:
        return None
    if not (match := isinstance(value, str) and _SIZE.fullmatch(value.strip())):
        raise invalid("The header's memory is not a size.", 'Write it as "512MiB" or "2GiB".')
    size = int(float(match[1]) * (1024 if match[3] else 1000) ** (2 if match[2] in "Mm" else 3))
    if not 0 < size <= limits.SCRIPT_MEMORY_BYTES:
        raise invalid(f"The header's memory is not above 0 and at most {limits.SCRIPT_MEMORY_BYTES >> 30} GiB.")
    return size
