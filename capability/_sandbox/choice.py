"""Which back end serves this machine."""

import contextlib
import time
from functools import cached_property
from pathlib import Path

from capability._model.errors import CapabilityError
from capability._model.receipt import Isolation
from capability._sandbox.base import NO_GRANTS, Grants, Interpreter, Launch, Runtime, Sandbox
from capability._sandbox.engine_address import engine_address
from capability._sandbox.findings import Findings
from capability._sandbox.process import Process
from capability._sandbox.region import Region
from capability._system.settings import Settings

# How long `auto` believes that an engine cannot serve. Asking costs more than a whole repeated call.
_REFUSAL_SECONDS = 600


def choose_sandbox(settings: Settings) -> Sandbox:
    """The back end that the settings ask for, seen to launch. Raises NO_SANDBOX with the remedy."""
    findings = Findings(settings.cache)
    if settings.sandbox == "docker":
        return open_docker(settings, findings, pull=True)
    if settings.sandbox == "linux":
        return open_linux(settings, findings)
    refusal = findings.get(_docker_question(settings))
    if not refusal or not 0 <= time.time() - refusal["at"] < _REFUSAL_SECONDS:
        with contextlib.suppress(CapabilityError):
            return _DockerFirst(open_docker(settings, findings, pull=False), settings, findings)
    try:
        return open_linux(settings, findings)
    except CapabilityError as error:
        if error.code != "NO_SANDBOX":
            raise
        embedded = error
    try:
        return open_docker(settings, findings, pull=True)  # the only hope, as on a Mac, so it is worth a pull
    except CapabilityError as error:
        findings.put(_docker_question(settings), None)
        cause = f"No sandbox works here, so nothing can be run. Docker: {error} Embedded: {embedded}"
        raise CapabilityError("NO_SANDBOX", cause) from None


def open_linux(settings: Settings, findings: Findings) -> Sandbox:
    """The embedded back end. Raises NO_SANDBOX."""
    from capability._sandbox.backends.linux.sandbox import LinuxSandbox

    return LinuxSandbox(settings, findings)


def open_docker(settings: Settings, findings: Findings, *, pull: bool) -> Sandbox:
    """The Docker back end. Raises NO_SANDBOX, and remembers for `auto` whether it did."""
    address = engine_address(settings.environ)
    if address.startswith("unix://") and _socket_made(address) is None:
        remedy = "Start Docker or Podman's socket, or point DOCKER_HOST at an engine."
        raise CapabilityError("NO_SANDBOX", f"No Docker engine listens at {address}.", remedy)
    from capability._sandbox.backends.docker.sandbox import DockerSandbox

    question = _docker_question(settings)
    try:
        sandbox = DockerSandbox(settings, findings, pull=pull)
    except CapabilityError:
        findings.put(question, {"at": time.time()})
        raise
    findings.put(question, None)
    return sandbox


class _DockerFirst(Sandbox):
    """Docker. If it has no image with Node, that runs in the embedded sandbox; failing that, the image is pulled."""

    kind = "docker"

    def __init__(self, docker: Sandbox, settings: Settings, findings: Findings) -> None:
        self._docker = docker
        self._settings = settings
        self._findings = findings
        self._opened = [docker]

    @property
    def python(self) -> Interpreter:
        return self._docker.python

    @property
    def node(self) -> Interpreter | None:
        return self._for_node.node

    @property
    def region(self) -> Region:
        return self._docker.region

    @property
    def staging(self) -> Path | None:
        return self._docker.staging

    def isolation(self, runtime: Runtime = "python", grants: Grants = NO_GRANTS) -> Isolation:
        return self._serving(runtime).isolation(runtime, grants)

    def start(self, launch: Launch) -> Process:
        return self._serving(launch.runtime).start(launch)

    def close(self) -> None:
        for sandbox in self._opened:
            sandbox.close()

    def _serving(self, runtime: Runtime) -> Sandbox:
        return self._for_node if runtime == "node" else self._docker

    @cached_property
    def _for_node(self) -> Sandbox:
        if not self._docker.node:
            try:
                self._opened.append(open_linux(self._settings, self._findings))
            except CapabilityError:
                with contextlib.suppress(CapabilityError):
                    self._opened.append(open_docker(self._settings, self._findings, pull=True))
        return self._opened[-1]


def _socket_made(address: str) -> float | None:
    with contextlib.suppress(OSError):
        return Path("/", address.removeprefix("unix://")).stat().st_ctime
    return None


def _docker_question(settings: Settings) -> tuple[object, ...]:
    address = engine_address(settings.environ)
    return ("docker", address, _socket_made(address), settings.environ.get("CAPABILITY_IMAGE"))
