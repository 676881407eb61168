"""What works on this machine, found out afresh by trying it. Nothing is downloaded."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from capability._model import limits
from capability._model.errors import CapabilityError, disk_error
from capability._model.version import __version__
from capability._sandbox.base import Launch, Runtime, Sandbox
from capability._sandbox.choice import open_docker, open_linux
from capability._sandbox.findings import Findings
from capability._system.settings import Settings
from capability._system.watch import report

Check = dict[str, Any]

_WEAKER = (
    ", which is weaker than namespaces mode and starts no subprocess. It serves where user namespaces are refused, as "
    "on Ubuntu 24.04; a Docker engine is the stronger choice there."
)
_NOTHING: dict[Runtime, Launch] = {"python": Launch("python", ("-c", "pass")), "node": Launch("node", ("-e", "0"))}


def examine(settings: Settings, required: dict[str, Callable[[], str]]) -> dict[str, Any]:
    """The state of the sandboxes and folders, and of the further `required` checks, each of which returns its detail.

    What `auto` remembers is brought up to date, except that a pinned image stays pinned.
    """
    openers = {
        "docker": partial(open_docker, settings, Findings(settings.cache), pull=False),
        "linux": partial(open_linux, settings, Findings(settings.cache, afresh=True)),
    }
    backends = {kind: _try_backend(kind, opener) for kind, opener in openers.items()}
    wanted = [found for kind, found in backends.items() if settings.sandbox in ("auto", kind)]
    chosen = next((found for found in wanted if found["ok"]), {})
    node = next((found["node"] for found in wanted if "node" in found), None)
    npm = shutil.which("npm", path=settings.environ.get("PATH"))
    folders = {"home": partial(_writable, settings.home), "cache": partial(_writable, settings.cache)}
    checks = [
        _check("sandbox", bool(chosen), chosen.get("name") or " ".join(found["detail"] for found in wanted)),
        *(_check(kind, found["ok"], found["detail"], required=False) for kind, found in backends.items()),
        _check("node", bool(node), node or "No sandbox has Node, so no npm package.", required=False),
        _check("npm", bool(npm), npm or "`npm` is not on PATH, so no npm package.", required=False),
        *(_attempt(name, check) for name, check in (folders | required).items()),
    ]
    return {
        "ok": all(check["ok"] for check in checks if check["required"]),
        "version": __version__,
        "sandbox": chosen.get("isolation"),
        "python": chosen.get("python"),
        "node": node,
        "npmAvailable": bool(npm),
        "dockerAvailable": backends["docker"]["ok"],
        "offline": settings.offline,
        "checks": checks,
    }


def _try_backend(kind: str, opener: Callable[[], Sandbox]) -> dict[str, Any]:
    report(f"Trying the {kind} sandbox")
    try:
        with closing(opener()) as sandbox:
            if failure := _failure(sandbox, "python"):
                return {"ok": False, "detail": failure}
            isolation = sandbox.isolation()
            node = {"node": sandbox.node.version} if sandbox.node and not _failure(sandbox, "node") else {}
            detail = f"{isolation.runtime}, {isolation.image or f'{isolation.mode} mode'}"
            detail += _WEAKER if isolation.mode == "landlock" else ""
            found = {"name": kind, "isolation": isolation.document(), "python": sandbox.python.version, **node}
            return {"ok": True, "detail": detail, **found}
    except CapabilityError as error:
        return {"ok": False, "detail": error.message}


def _failure(sandbox: Sandbox, runtime: Runtime) -> str | None:
    with sandbox.start(_NOTHING[runtime]) as process:
        status = process.wait(time.monotonic() + limits.WORKER_START_SECONDS)
        return f"{runtime} exited with status {status}. {process.last_words()}" if status else None


def _writable(folder: Path) -> str:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"?")
    except OSError as error:
        raise disk_error(OSError(error.errno, error.strerror, str(folder))) from None
    return str(folder)


def _attempt(name: str, check: Callable[[], str]) -> Check:
    try:
        return _check(name, True, check())
    except CapabilityError as error:
        return _check(name, False, error.message)


def _check(name: str, ok: bool, detail: str, *, required: bool = True) -> Check:
    return {"name": name, "ok": ok, "required": required, "detail": detail}
