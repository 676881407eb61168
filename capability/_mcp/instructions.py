"""What a client is told at the start: the providers, and what they are for. None of them is started for this."""

import re
from contextlib import suppress

from capability._model.errors import CapabilityError
from capability._model.ports import Source, content_of
from capability._model.text import clip, inert
from capability._providers.unusable import Unusable
from capability._session.session import Session

_CHARS = 1_500
_LINE_CHARS = 160
_PLAIN_NAME = re.compile(r"[\w.-]{1,40}", re.ASCII)

_START = "capability_need runs your script, a connected tool or a proven library."
_TOOLS = 'These providers are connected. To see what their tools take and return, call it with ids: ["PROVIDER/*"].'


def instructions(session: Session) -> str:
    """A line for each provider that may be used, for as many as fit."""
    usable = [
        source
        for source in session.sources.providers
        if session.sources.lists_all(source) and not (isinstance(source, Unusable) or session.catalogue.barred(source))
    ]
    lines: list[str] = []
    room = _CHARS
    for source in usable:
        line = clip(inert(f"- {source.id} ({source.kind}){_purpose(session, source)}", one_line=True), _LINE_CHARS)
        if (room := room - len(line)) < 0:
            lines.append(f"- and {len(usable) - len(lines)} more, which a query finds")
            break
        lines.append(line)
    return "\n".join([f"{_START} {_TOOLS}", *lines]) if lines else _START


def _purpose(session: Session, source: Source) -> str:
    """The owner's words, or else tools' bare names. A client may trust this text, so a provider's prose stays out."""
    if described := session.host.purposes.get(source.id):
        return f": {described}"
    names: list[str] = []
    with suppress(CapabilityError):
        known = content_of(source).known() if source.kind == "mcp" else ()  # others would read a whole description
        hidden = session.options.hidden()
        names = [one.id.partition("/")[2] for one in known or () if one.id not in hidden]
    return f": {', '.join(plain)}" if (plain := list(filter(_PLAIN_NAME.fullmatch, names))) else ""
