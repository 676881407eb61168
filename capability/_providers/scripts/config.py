"""A `scripts` entry, and the grants that it leaves to a script."""

import json
from fnmatch import fnmatchcase

from pydantic import field_validator

from capability._model import limits
from capability._model.binding import SCRIPT
from capability._model.need import Script
from capability._providers.config.models import LocalPath, ProviderConfig
from capability._providers.script.header import COMMENTS, header_of


class Config(ProviderConfig):
    """`tools` (ids or patterns) and `hosts` are the most that any script in the folder gets."""

    priority: int = 15
    path: LocalPath
    tools: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()

    @field_validator("id")
    @classmethod
    def _not_the_callers(cls, id: str) -> str:
        if id == SCRIPT:
            raise ValueError("that is the source of the scripts that callers give; choose another")
        return id

    def narrowed(self, script: Script) -> tuple[Script, list[str]]:
        """The script with a header that asks for no more than this entry lists, and what it no longer asks for.

        Grants are only ever read from a script's text, so that is what changes. Its lines keep their numbers.
        """
        header, listed = header_of(script), [host.lower() for host in self.hosts]
        tools = [tool for tool in header.tools if any(fnmatchcase(tool.lower(), one.lower()) for one in self.tools)]
        hosts = [host for host in header.hosts if any(_covers(one, host) for one in listed)]
        if not (withheld := [name for name in (*header.tools, *header.hosts) if name not in (*tools, *hosts)]):
            return script, []
        hosts += [one for one in listed if any(_covers(host, one) for host in header.hosts if host in withheld)]
        memory = header.memory_bytes and f"{header.memory_bytes / limits.MIB:f}MiB"
        own = _pairs(tools=tools, hosts=hosts, seconds=header.seconds, memory=memory)
        fields = _pairs(**{"requires-python": header.requires_python, "dependencies": header.dependencies})
        fields.append(f"tool.capability = {{{', '.join(own)}}}")
        assert header.lines
        lines, (first, last) = script.text.split("\n"), header.lines
        fields += [""] * (last - first - 1 - len(fields))
        lines[first : last - 1] = [f"{COMMENTS[script.language]} {field}".rstrip() for field in fields]
        return Script(text="\n".join(lines), language=script.language), withheld


def _covers(wide: str, host: str) -> bool:
    return wide == host or (wide.startswith("*.") and host.endswith(wide[1:]))


def _pairs(**values: object) -> list[str]:
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items() if value]
