"""The user's npm configuration: registries, scopes, credentials, proxies and certificates."""

import base64
import hashlib
import json
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from capability._providers.config import index_files
from capability._system.http import basic, origin
from capability.protocol import CapabilityError, Host, clip, disk, inert
from capability_binders.npm._npm import project, run_npm

_SECRET_KEYS = (":_authToken", ":_auth", ":_password")


@dataclass(frozen=True)
class Configuration:
    """npm's settings by key, such as `registry` and `//host/path/:_authToken`."""

    values: Mapping[str, Any] = field(repr=False)

    def registry(self, name: str = "") -> str:
        """The address that serves a package, with a closing slash and no login. Raises INVALID_CONFIG."""
        scope = name.partition("/")[0] if name.startswith("@") else None
        key = f"{scope}:registry" if self.values.get(f"{scope}:registry") else "registry"
        address = str(self.values.get(key))
        try:
            return origin(address) + urlsplit(address).path.rstrip("/") + "/"
        except CapabilityError:
            cause = f"npm's setting `{key}` is not an http:// or https:// address."
            raise CapabilityError("INVALID_CONFIG", cause, "Correct it with `npm config set`.") from None

    @property
    def registries(self) -> dict[str, str]:
        """Every configured address, by scope; the default one is under the empty scope."""
        scopes = [key.partition(":")[0] for key in self.values if re.fullmatch(r"@[^:/]+:registry", key)]
        return {scope: self.registry(scope) for scope in ("", *scopes)}

    def login(self, url: str, registry: str) -> dict[str, str]:
        """The Authorization header configured for an address, or for its registry if that is at the same origin."""
        for address in (url, registry) if origin(url) == origin(registry) else (url,):
            if address.startswith("http:") and not registry.startswith("http:"):
                break
            place = origin(address).partition(":")[2] + urlsplit(address).path
            while len(place) > 2:
                if value := self._authorization(place):
                    return {"Authorization": value}
                place = re.sub(r"([^/]+|/)$", "", place)
        return {}

    @property
    def before(self) -> datetime | None:
        """The latest time of publication that the user's own settings allow."""
        with suppress(ValueError, OverflowError):
            if moment := self.values.get("before"):
                return datetime.fromisoformat(str(moment)).astimezone(UTC)
            if days := self.values.get("min-release-age"):
                return datetime.now(UTC) - timedelta(days=float(days))
        return None

    def environ(self, environ: Mapping[str, str]) -> dict[str, str]:
        """An environment in which our own requests take npm's proxy and certificate authorities."""
        proxy, exempt = self.values.get("https-proxy") or self.values.get("proxy"), self.values.get("noproxy")
        changes = {
            **dict.fromkeys(("https_proxy", "http_proxy"), proxy),
            "no_proxy": ",".join(exempt) if isinstance(exempt, list) else exempt,
            "SSL_CERT_FILE": self.values.get("cafile"),
        }
        return {**environ, **{name: value for name, value in changes.items() if value and isinstance(value, str)}}

    def _authorization(self, place: str) -> str | None:
        token, pair, user, password = (
            self.values.get(f"{place}:{key}") for key in ("_authToken", "_auth", "username", "_password")
        )
        if token or pair:
            return f"Bearer {token}" if token else f"Basic {pair}"
        return basic(str(user), _decoded(password)) if user and password else None


def project_of(host: Host) -> Any:
    """JSON data that stands for the folder whose files name a registry, or None. Raises UNTRUSTED_INDEX."""
    relative = list(_relative_files(host.settings.environ).values())
    return [*map(index_files.identity, index_files.trusted(host, "npm")), *relative] or None


def configure(host: Host) -> Configuration:
    """Ask npm for the user's settings, and read the credentials that it won't show from the files that it names.

    A trusted project adds its registries and nothing else. Raises UNTRUSTED_INDEX.
    """
    environ = {**host.settings.environ, **_relative_files(host.settings.environ)}
    own = {key: value for file in reversed(index_files.trusted(host, "npm")) for key, value in file.settings.items()}
    with project(host.settings) as folder:
        answer = run_npm(replace(host.settings, environ=environ), folder, ["config", "list"])
    try:
        shown = json.loads(answer.stdout)
        files = [Path(shown[key]) for key in ("globalconfig", "userconfig")]
    except (ValueError, KeyError, TypeError):
        said = clip(inert(answer.stderr, one_line=True), 300)
        raise CapabilityError("NO_RUNTIME", f"npm does not work here: {said}", "Try `npm config list`.") from None
    written: dict[str, str] = {}
    for path in filter(Path.is_file, files):
        written |= index_files.npmrc(disk.read_text(path), environ)
    for name, value in environ.items():
        if name.lower().startswith("npm_config_") and value:
            key = name[len("npm_config_") :]
            key = key if key.startswith("//") else key.lower().replace("_", "-")
            written[key] = value
            own.pop(key, None)  # as in npm, a variable outranks the project
    values = written | {key: value for key, value in shown.items() if "***" not in str(value)} | own
    values = _logins_in_addresses(values) | values
    for key, value in values.items():
        if key.endswith(_SECRET_KEYS):
            host.secrets.add(str(value))
            host.secrets.add("" if key.endswith("Token") else _decoded(value).rpartition(":")[2])
    return Configuration(values | {"cafile": values.get("cafile") or _authorities(host, values.get("ca"))})


def _relative_files(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that name a configuration file in the working folder, each with its whole path."""
    named = (name for name in environ if re.fullmatch(r"(?i)npm_config_(user|global)config", name))
    paths = {name: Path(environ[name]).expanduser() for name in named}
    return {name: str(path.absolute()) for name, path in paths.items() if not path.is_absolute() and path.is_file()}


def _authorities(host: Host, inline: Any) -> str | None:
    """A file with the certificates that npm was given as text, or that Node was told to trust as well as its own."""
    environ = host.settings.environ
    if inline:
        content = "\n".join(map(str, inline if isinstance(inline, list) else [inline])).replace("\\n", "\n").encode()
    elif (extra := Path(environ.get("NODE_EXTRA_CA_CERTS", ""))).is_file():
        import certifi  # what httpx trusts

        files = (certifi.where(), ssl.get_default_verify_paths().cafile, extra)
        content = b"\n".join(disk.read_bytes(Path(path)) for path in files if path)
    else:
        return None
    path = host.settings.cache / "npm" / f"{hashlib.sha256(content).hexdigest()}.pem"
    disk.write_bytes(path, content)
    return str(path)


def _logins_in_addresses(values: Mapping[str, Any]) -> dict[str, str]:
    logins = {}
    for key, address in values.items():
        with suppress(ValueError, CapabilityError):
            if key.rpartition(":")[2] == "registry" and (parts := urlsplit(str(address))).password:
                login = basic(unquote(parts.username or ""), unquote(parts.password or ""))
                logins[f"{origin(address).partition(':')[2]}{parts.path.rstrip('/')}/:_auth"] = login.split()[1]
    return logins


def _decoded(value: object) -> str:
    try:
        return base64.b64decode(f"{value}==").decode()
    except ValueError:
        return ""
