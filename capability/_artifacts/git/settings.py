"""The few of the user's git settings that git is given: those that say how to reach a server."""

import re
from collections.abc import Iterator

_ALLOWED = re.compile(
    r"credential\..+|url\..+\.insteadof|core\.(sshcommand|askpass|gitproxy)|ssh\.variant|safe\.directory"
    r"|http\.(.+\.)?(proxy\w*|ssl\w+|pinnedpubkey|version|cookiefile|emptyauth|delegation|useragent)"
    r"|http\..+\.extraheader"  # without an address, a header would go to whatever repository is named
)


def allowed_settings(listing: str) -> str:
    """A configuration file with the allowed part of what `git config --list -z` printed."""
    return "".join(_line(key, value) for key, value in _allowed(listing))


def _allowed(listing: str) -> Iterator[tuple[str, str]]:
    for item in listing.split("\0"):
        key, has_value, value = item.partition("\n")
        if _ALLOWED.fullmatch(key):
            yield key, value if has_value else "true"
            if key.endswith(".extraheader"):  # after a redirect git would send it to the new host as well
                yield key.removesuffix("extraheader") + "followredirects", "false"


def _line(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subject, _, name = rest.rpartition(".")
    return f"[{section}{' ' + _quoted(subject) if subject else ''}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'
