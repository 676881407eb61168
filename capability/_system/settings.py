"""What the environment configures."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from capability._model.credentials import credentials_in
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._system.permissions import keep_private
from capability._system.systems import check_system


@dataclass(frozen=True)
class Settings:
    """Where things are kept and how code is run. A source reads its own variables from `environ`."""

    home: Path
    cache: Path
    sandbox: str = "auto"
    offline: bool = False
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    private: Mapping[str, str] = field(default_factory=dict, repr=False)  # a context's private file
    context: str | None = None  # the name of that context, unless it is the default

    @property
    def sign_ins(self) -> Path:
        """The folder of this context's OAuth tokens."""
        return sign_ins_of(self.home, self.context)

    @property
    def nameable(self) -> Mapping[str, str]:
        """What a provider's entry can name as `${NAME}`. That is the only way to a context's private values."""
        return {**self.environ, **self.private}

    @property
    def credentials(self) -> set[str]:
        """The private values that are not plain settings."""
        return {secret for name, value in self.private.items() for secret in credentials_in(value, name)}

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] | None = None) -> "Settings":
        """Read `CAPABILITY_*` from the given variables, or from this process's, and see that the cache is private."""
        check_system()
        environ = dict(os.environ if environ is None else environ)
        sandbox = environ.get("CAPABILITY_SANDBOX", "").strip().lower() or "auto"
        if sandbox not in ("auto", "docker", "linux"):
            raise CapabilityError("INVALID_CONFIG", f"CAPABILITY_SANDBOX is {sandbox!r}.", "Use auto, docker or linux.")
        cache = _folder(environ.get("CAPABILITY_CACHE") or platformdirs.user_cache_dir("capability"))
        keep_private(cache)
        return cls(
            home=_folder(environ.get("CAPABILITY_HOME") or platformdirs.user_data_dir("capability")),
            cache=cache,
            sandbox=sandbox,
            offline=switch(environ, "CAPABILITY_OFFLINE"),
            environ=environ,
        )


def sign_ins_of(home: Path, context: str | None) -> Path:
    """The folder of a context's OAuth tokens; None is the default context."""
    return home / "sign-ins" / digest(context)[:40]


def switch(environ: Mapping[str, str], name: str) -> bool:
    """Read an on/off variable; unset is off."""
    value = environ.get(name, "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise CapabilityError("INVALID_CONFIG", f"{name} is {value!r}.", "Use 1 or 0.")
    return value in ("1", "true", "yes", "on")


def _folder(path: str) -> Path:
    return Path(path).expanduser().absolute()
