"""How a provider's entry names a program, which gets no variable but those named for it and the machine's own."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import Field, field_validator

from capability._model.errors import Unreachable
from capability._providers.config.models import LocalPath, ProviderConfig, Text, locate

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
PROXIES = (*_PROXIES, *map(str.lower, _PROXIES))
_INHERITED = (
    *("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
    *PROXIES,
    *("NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA", "NODE_EXTRA_CA_CERTS", "UV_NATIVE_TLS", "DENO_CERT", "PIP_CERT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE"),
)
_HOME = re.compile(r"^(--?[\w-]+=)?(?:~|\$HOME)(?=/|$)")
_ELSEWHERE = ("ssh", "wsl", "wsl.exe", "kubectl")  # their arguments speak of another machine's home
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jar", ".dll")


class ProgramConfig(ProviderConfig):
    """The fields of an entry that starts a program."""

    command: Text | None = None
    env: dict[str, Text] = Field(default_factory=dict, repr=False)
    cwd: LocalPath | None = None

    @field_validator("env")
    @classmethod
    def _names(cls, env: dict[str, str]) -> dict[str, str]:
        if bad := [name for name in env if not re.fullmatch(r"[^=\0]+", name)]:
            raise ValueError(f"{bad[0].partition('=')[0]!r} is not followed by a colon and its value")
        return env

    @property
    def directory(self) -> Path:
        """Where the program runs."""
        return self.cwd or self.folder

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The entry's own variables, over the few without which no program works."""
        own = {name: _at_home(value, environ) if "/" in value else value for name, value in self.env.items()}
        return {name: environ[name] for name in _INHERITED if name in environ} | own

    def at_home(self, args: Sequence[str], environ: Mapping[str, str]) -> list[str]:
        """Arguments with a leading `~` or `$HOME` filled in, as a shell would."""
        is_local = Path(self.command or "").name not in _ELSEWHERE
        return [_at_home(word, environ) if is_local else word for word in args]

    def scripts(self, args: Sequence[str]) -> list[Path]:
        """The arguments that name a file of code, which is as much the program as its interpreter is."""
        paths = (self.directory / word for word in args if word.endswith(SCRIPTS))
        return [path for path in paths if os.access(path, os.R_OK) and path.is_file()]

    def executable(self, command: str, environ: Mapping[str, str]) -> str:
        """The program's path. Raises Unreachable if there is none."""
        if not self.directory.is_dir():
            raise Unreachable("PROVIDER_UNREACHABLE", f"The folder {self.directory} of {self.id} does not exist.")
        folders = self.environment(environ).get("PATH", os.defpath).split(os.pathsep)
        search = os.pathsep.join(str(self.directory / folder) for folder in folders if folder)
        places = [str(locate(command, base)) for base in (self.folder, self.directory)] if "/" in command else [command]
        for place in places:
            if found := shutil.which(place, path=search):
                return found
        problem = "is not executable" if "/" in command and Path(places[0]).exists() else "was not found"
        remedy = "Put its arguments in `args`." if " " in command else "Install it, or correct `command`."
        raise Unreachable(
            "PROVIDER_UNREACHABLE", self.redact(f"The program {command!r} of {self.id} {problem}."), remedy
        )


def _at_home(word: str, environ: Mapping[str, str]) -> str:
    return _HOME.sub(lambda found: f"{found[1] or ''}{environ.get('HOME') or Path.home()}", word)
