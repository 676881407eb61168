"""The Docker back end: guests run on the interpreters of a base image, pinned when it is first used."""

import os
import shutil
import sys
import tempfile
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from capability._model import limits
from capability._model.errors import CapabilityError, disk_error
from capability._model.receipt import Isolation
from capability._sandbox.backends import seccomp
from capability._sandbox.backends.docker.containers import Container, Engine
from capability._sandbox.base import (
    GUEST_CODE,
    GUEST_SCRATCH,
    NO_GRANTS,
    NOBODY,
    SCRATCH_VARIABLES,
    Grants,
    Interpreter,
    Launch,
    Runtime,
    Sandbox,
    is_public,
    uv_platform,
)
from capability._sandbox.findings import Findings
from capability._sandbox.hosts.starting import with_hosts
from capability._sandbox.process import Process
from capability._sandbox.region import Region
from capability._system.holding import private_root
from capability._system.settings import Settings

# The host's own minor version, so that what is mined from its standard library holds in the sandbox.
PYTHON_IMAGE = f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"
NODE_IMAGE = "node:lts-slim"

_EXECUTABLES = {"python": "python3", "node": "node"}
# Each prints the version, the machine and the C library. The first also shows that the engine sees our files.
_DESCRIBE: dict[Runtime, Launch] = {
    "python": Launch(
        "python",
        (
            "-c",
            "import ctypes, os, platform as p, sys; os.stat(sys.argv[1]); "
            "print(p.python_version(), p.machine(), *p.libc_ver())",
            GUEST_CODE / "fork_server.py",
        ),
        (GUEST_CODE,),
    ),
    "node": Launch(
        "node",
        (
            "-p",
            "const h = process.report.getReport().header, c = h.glibcVersionRuntime;"
            "[process.versions.node, h.osMachine, c ? 'glibc ' + c : ''].join(' ')",
        ),
    ),
}


@dataclass(frozen=True)
class _Pin:
    """An image that was seen to work. `name` is its digest reference, or its id if no registry knows it."""

    id: str
    name: str
    version: str
    platform: str


class DockerSandbox(Sandbox):
    """Runs each program in a hardened container. No image is ever built."""

    kind = "docker"

    def __init__(self, settings: Settings, findings: Findings, *, pull: bool) -> None:
        """Pin the Python image, fetching it only if `pull`. Raises NO_SANDBOX."""
        self._settings = settings
        self._findings = findings
        self._pull = pull
        self._engine = Engine(settings)
        self._pins: dict[Runtime, _Pin] = {}
        self._no_node: CapabilityError | None = None
        self._lock = threading.Lock()
        try:
            self._pin("python")
        except BaseException:
            self.close()
            raise

    @property
    def python(self) -> Interpreter:
        return self._interpreter("python")

    @property
    def node(self) -> Interpreter | None:
        try:
            return self._interpreter("node")
        except CapabilityError:
            return None

    @property
    def region(self) -> Region:
        return self._engine.region

    @property
    def staging(self) -> Path:
        return self._engine.staging

    def isolation(self, runtime: Runtime = "python", grants: Grants = NO_GRANTS) -> Isolation:
        pin = self._pin(runtime)
        place = Isolation(kind=self.kind, runtime=f"{runtime} {pin.version}", image=pin.name, network=grants.network)
        return self.region.recorded(place)

    @with_hosts
    def start(self, launch: Launch) -> Process:
        return self._start(launch, self._pin(launch.runtime).id)

    def close(self) -> None:
        self._engine.close()

    def _interpreter(self, runtime: Runtime) -> Interpreter:
        pin = self._pin(runtime)
        return Interpreter(pin.version, pin.platform)

    def _pin(self, runtime: Runtime) -> _Pin:
        with self._lock:
            if runtime not in self._pins:
                python = self._settings.environ.get("CAPABILITY_IMAGE", "").strip()
                found = self._resolve(runtime, python or PYTHON_IMAGE) if runtime == "python" else self._node(python)
                self._pins[runtime] = found
            return self._pins[runtime]

    def _node(self, python_image: str) -> _Pin:
        """The image named for Node; else the one named for Python, which may hold both; else the official one."""
        named = self._settings.environ.get("CAPABILITY_NODE_IMAGE", "").strip()
        if not self._no_node:
            try:
                return self._resolve("node", named or python_image or NODE_IMAGE)
            except CapabilityError as error:
                self._no_node = CapabilityError("NO_RUNTIME", error.message)
        raise self._no_node

    def _resolve(self, runtime: Runtime, reference: str) -> _Pin:
        question = ("image", runtime, reference, self._settings.environ.get("DOCKER_HOST"))
        if (saved := self._findings.get(question)) and self._engine.image(saved["id"]):
            return _Pin(**saved)
        image = self._engine.image(reference)
        if pulled := not image and self._pull:
            self._engine.pull(reference)
            image = self._engine.image(reference)
        variable = "CAPABILITY_IMAGE" if runtime == "python" else "CAPABILITY_NODE_IMAGE"
        if not image:
            remedy = f"A need pulls it if no other sandbox works. Or run `docker pull {reference}`, or set {variable}."
            raise CapabilityError("NO_SANDBOX", f"Docker does not have the image {reference}.", remedy)
        try:
            version, platform = self._describe(runtime, image["Id"])
        except CapabilityError as error:
            remedy = f"Name an image with `{_EXECUTABLES[runtime]}` in {variable}, on an engine on this machine."
            raise CapabilityError("NO_SANDBOX", f"The image {reference} cannot serve. {error}", remedy) from None
        digests = ((pulled or self._engine.traits.was_pulled(image)) and image.get("RepoDigests")) or [image["Id"]]
        pin = _Pin(image["Id"], reference if reference in digests else digests[0], version, platform)
        self._findings.put(question, asdict(pin))
        return pin

    def _describe(self, runtime: Runtime, image: str) -> tuple[str, str]:
        deadline = time.monotonic() + limits.WORKER_START_SECONDS
        with self._start(_DESCRIBE[runtime], image) as process:
            words = b"".join(iter(lambda: process.read(deadline), b"")).decode(errors="replace").split()
            if len(words) < 2:
                needs = "It needs Python 3.11 or later." if runtime == "python" else ""
                raise CapabilityError("NO_SANDBOX", f"Its {runtime} did not start ({process.last_words()}).", needs)
        return words[0], uv_platform(words[1], " ".join(words[2:]))

    def _start(self, launch: Launch, image: str) -> Process:
        places, granted = launch.places(), launch.grants.folders()
        # Granted folders are the caller's, so only the caller's own id can use them.
        # A rootless engine shows that id as 0, which has no more power there than the caller has here.
        own = "0:0" if self._engine.traits.rootless else f"{os.geteuid()}:{os.getegid()}"
        user = own if granted else f"{NOBODY}:{NOBODY}"
        copies = _PublicCopies(self._settings.cache, self.staging)
        try:
            binds = [(copies.of(mount.resolve()), place, False) for mount, place in places.items()]
            executable, *arguments = launch.command(_EXECUTABLES[launch.runtime], places)
            container = Container(
                image,
                command=arguments,
                entrypoint=[executable],
                binds=[*binds, *((path, path, writable) for path, writable in granted.items())],
                variables=launch.variables() | dict.fromkeys(SCRATCH_VARIABLES, GUEST_SCRATCH),
                region=launch.region,
                network=launch.grants.network,
                more_scratch=["/dev/shm"] if launch.runtime == "python" else [],  # the fork server wipes it
                folder=GUEST_SCRATCH,
                user=user,
                limits=launch.limits(),
                allowance=launch.allowance,
                seccomp=seccomp.docker_profile(network=launch.grants.network),
            )
            return self._engine.run(container, release=copies.remove)
        except BaseException:
            copies.remove()
            raise


class _PublicCopies:
    """Private stand-ins for mounts that the engine might not see, or its user could not read."""

    def __init__(self, cache: Path, staging: Path) -> None:
        self._cache, self._staging = cache.resolve(), staging
        self._folders: list[Path] = []

    def of(self, mount: Path) -> str:
        try:
            if mount.is_relative_to(self._cache) and is_public(mount):
                return str(mount)
            self._folders.append(Path(tempfile.mkdtemp(dir=private_root(self._staging))))
            copy = self._folders[-1] / "copy"
            if mount.is_dir():
                shutil.copytree(mount, copy, symlinks=True)
            else:
                shutil.copy2(mount, copy)
            for path in (copy, *copy.rglob("*")):
                if not path.is_symlink():
                    path.chmod(0o755)
        except OSError as error:
            raise disk_error(error) from None
        return str(copy)

    def remove(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)
