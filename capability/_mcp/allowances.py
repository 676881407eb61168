"""What the owner allows a connected model. None of it can come from a tool call."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from capability._artifacts.git.places import places_of
from capability._model import limits
from capability._model.errors import CapabilityError
from capability._options import Options
from capability._resolve.references import Reach
from capability._run.budget import Budget
from capability._run.guarded_files import protected_files

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*://.*", re.IGNORECASE)
# A name, with extras and a version or range. npm reads anything else after an @ as a path, a repository or an address.
_NAME = re.compile(r"@?\w[\w.-]*(/\w[\w.-]*)?(\[[\w\s,.-]*\])?\s*((@(?!\.|~/)|(?=[=<>!~]))[\w\s.,+*^~<>=!|-]*)?")
_REPOSITORY = re.compile(r"[\w-]+/(?!\.\.?(@|/|$))[\w.-]+/?(@[\w./+-]+)?")
_ARCHIVES = (".whl", ".tgz", ".tar", ".tar.gz", ".zip")


@dataclass(frozen=True, kw_only=True)
class Allowances:
    """The flags of `cap mcp-serve`."""

    options: Options
    tools: Literal["all", "need"] = "all"
    trust_client_approval: bool = False
    elicit: bool = True
    hosts: tuple[str, ...] = ()  # HOST or HOST:PORT, as `host_name` gives them
    contexts: tuple[str, ...] = ()  # those that a connection may select; a call starts in `options.context`
    budget: Budget = field(default_factory=Budget)
    result_chars: int = limits.MCP_RESULT_CHARS

    def __post_init__(self) -> None:
        if self.options.folders is None:  # a model is never free to name any file
            object.__setattr__(self, "options", replace(self.options, folders=()))

    def check_path(self, path: str) -> Path:
        """The real location of a path in an allowed folder, unless it is Capability's own. Raises PERMISSION_DENIED."""
        return Reach(self.options.folders, protected_files(self.options)).path(path)

    def check_address(self, url: str) -> None:
        """Refuse a URL unless the owner named its host, or, for a `file:` one, its folder."""
        if url.lower().startswith("file:"):
            self.check_path(unquote(urlsplit(url).path))
            return
        host = host_name(url)
        if not {host, re.sub(r":\d+$", "", host)} & set(self.hosts):
            remedy = f"Only the owner can allow it, by starting the server with --allow-host {host}."
            raise CapabilityError("PERMISSION_DENIED", f"This server may not contact {host}.", remedy)

    def check_reference(self, reference: str) -> None:
        """Refuse a `scheme:rest` that leads anywhere but to a configured registry or to what the owner allowed."""
        scheme, _, rest = reference.partition(":")
        if scheme == "github":
            rest = re.sub(r"^(https://)?(www\.)?github\.com/(?=\w)", "", rest)
        if rest.startswith("/"):
            self._check_local(rest, repository=scheme == "github")
        elif _ADDRESS.fullmatch(rest):
            self.check_address(f"https://{host_name(rest)}")
        elif scheme == "oci":
            first, slash, _ = rest.partition("/")  # Docker's rule for telling a registry from a user's name
            if slash and first != "docker.io" and (first == "localhost" or re.search(r"[.:A-Z]", first)):
                self.check_address(f"https://{first}")
        elif not _is_registry_name(scheme, rest):
            cause = f"{reference!r} is not a plain name with an optional version."
            raise CapabilityError("PERMISSION_DENIED", cause, "A path starts with / or ./, an address with https://.")

    def _check_local(self, reference: str, *, repository: bool) -> None:
        # A binder may take a ref, terms or extras off the end, and what is left may be a link or `..`.
        starts = (reference[: mark.start()] for mark in re.finditer(r"[@#\[\s]", reference))
        inside = [start for start in starts if any(map(Path(start).is_relative_to, self.options.folders or ()))]
        for path in (reference, *inside):
            self.check_path(path)
            for place in places_of(Path(path)) if repository else ():
                self.check_path(str(place))


def host_name(address: str) -> str:
    """The lower-case HOST or HOST:PORT of an address, with or without its scheme. Raises INVALID_INPUT."""
    try:
        host = urlsplit(address if _ADDRESS.fullmatch(address) else f"//{address}").netloc.lower()
    except ValueError:
        host = ""
    # Programs disagree on where the host is once there is a user name, a backslash or an escape.
    if not re.fullmatch(r"([a-z0-9_.-]+|\[[0-9a-f:.]+\])(:\d+)?", host):
        raise CapabilityError("INVALID_INPUT", f"{address!r} names no plain host.", "Write https://HOST/PATH.")
    return host


def _is_registry_name(scheme: str, rest: str) -> bool:
    if scheme == "github":
        return bool(_REPOSITORY.fullmatch(rest)) and ".." not in rest
    return bool(_NAME.fullmatch(rest)) and ("/" in rest) == rest.startswith("@") and not rest.endswith(_ARCHIVES)
