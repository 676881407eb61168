"""Running uv, which decides what releases go together. It never builds or installs anything here.

It runs in a new folder of our own, with settings that we write and a few variables, and so finds no other.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from errno import EDQUOT, ENOSPC
from pathlib import Path
from tempfile import TemporaryDirectory

from capability._artifacts import run_tool
from capability.protocol import CapabilityError, Unreachable, disk_error, limits
from capability_binders.pypi._configuration import Configuration
from capability_binders.pypi._places import Place

_FIXED = ("--only-binary", ":all:", "--no-python-downloads", "--no-header", "--no-progress", "--color", "never")
_PASSED = re.compile(
    r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|LD_LIBRARY_PATH"
    r"|UV_(HTTP_\w+|CONCURRENT_DOWNLOADS|NATIVE_TLS|SYSTEM_CERTS|EXCLUDE_NEWER)"
)


def default_index(cache: Path) -> str:
    """The index that uv uses when it is told of none."""
    flags = ["--no-config", "--format", "requirements.txt", "--emit-index-url", "--offline"]
    with TemporaryDirectory() as folder:  # with nothing to resolve, uv only prints where it would look
        answer = _run(Path(folder), cache, [], flags, {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")})
    if not (found := re.search(r"(?m)^--index-url (\S+)", answer.stdout)):
        raise CapabilityError("UV_MISSING", f"uv does not work here: {answer.stderr.strip()}", "Reinstall Capability.")
    return found[1]


def compile_requirements(
    requirements: Sequence[str],
    flags: Sequence[str],
    configuration: Configuration,
    cache: Path,
    *,
    pinned: Mapping[str, Place],
    constraints: Sequence[str],
) -> subprocess.CompletedProcess[str]:
    """Run `uv pip compile` on these lines, with each `pinned` package from its own index. Raises Unreachable."""
    variables = {name: value for name, value in configuration.environ.items() if _PASSED.fullmatch(name)}
    variables |= {name: str(Path(variables[name]).absolute()) for name in variables.keys() & {"SSL_CERT_FILE"}}

    def index(name: str, place: Place, table: str, role: str) -> str:
        # Variables rather than flags, since other users can read a command line.
        if login := configuration.logins.get(place.address.rstrip("/")):
            variables.update(zip((f"UV_INDEX_{name}_USERNAME", f"UV_INDEX_{name}_PASSWORD"), login, strict=True))
        kind = "flat" if place.flat else "simple"
        return f'[[{table}]]\nname = "{name}"\nurl = {_quoted(place.address)}\nformat = "{kind}"\n{role}\n'

    with TemporaryDirectory() as made:
        folder = Path(made)
        (folder / "empty").mkdir()
        *firsts, last = configuration.places or [Place((folder / "empty").as_uri(), flat=True)]
        settings = [index(f"I{number}", place, "index", "") for number, place in enumerate(firsts)]
        files = {
            "uv.toml": [*settings, index("LAST", last, "index", "default = true")],
            "constraints.txt": constraints,
            "netrc": list(_netrc(configuration)),
        }
        if pinned:  # only a project's file can tie a package to one index
            names = {package: f"P{number}" for number, package in enumerate(pinned)}
            files["pyproject.toml"] = [
                f'[project]\nname = "capability-lock"\nversion = "0"\ndependencies = {json.dumps(list(pinned))}',
                "[tool.uv.workspace]\n[tool.uv.sources]",
                *(f'{_quoted(package)} = {{index = "{name}"}}' for package, name in names.items()),
                *(index(name, pinned[package], "tool.uv.index", "explicit = true") for package, name in names.items()),
            ]
        for name, lines in files.items():
            (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        flags = [*(["pyproject.toml"] if pinned else []), *flags, "--config-file", "uv.toml"]
        flags += ["--constraints", "constraints.txt"] if constraints else []
        return _run(folder, cache, requirements, flags, variables)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _netrc(configuration: Configuration) -> Iterator[str]:
    for machine, (user, password) in configuration.machines.items():
        yield f"machine {_quoted(machine)} login {_quoted(user)} password {_quoted(password)}"


def _run(
    folder: Path, cache: Path, requirements: Sequence[str], flags: Sequence[str], variables: Mapping[str, str]
) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin

    lines = "\n".join(requirements).encode() + b"\n"
    variables = {**variables, "HOME": str(folder), "NETRC": str(folder / "netrc"), "UV_NO_WRAP": "1"}
    try:
        command = [find_uv_bin(), "pip", "compile", "-", *flags, *_FIXED]
        command += ["--python", sys.executable, "--cache-dir", str(cache)]
        done = run_tool(command, limits.FETCH_SECONDS, input=lines, cwd=folder, env=variables, encoding="utf-8")
    except subprocess.TimeoutExpired:
        cause = f"The package index did not answer within {limits.FETCH_SECONDS} s."
        raise Unreachable("INDEX_UNREACHABLE", cause, "Check the connection, and try again.") from None
    except OSError as error:
        raise CapabilityError("UV_MISSING", f"uv could not be started: {error}.", "Reinstall Capability.") from None
    if done.returncode and any(f"(os error {code})" in done.stderr for code in (ENOSPC, EDQUOT)):
        raise disk_error(OSError(ENOSPC, None, str(cache)))
    return done
