"""Hardened containers of any image on a Docker engine, none of which outlives its owner."""

import atexit
import contextlib
import json
import os
import posixpath
import socket
import ssl
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig, Mount, Ulimit

from capability._model import limits as _limits
from capability._model.allowance import Allowance, current_allowance
from capability._model.errors import CapabilityError, Unreachable
from capability._model.hashing import digest
from capability._model.text import clip, inert
from capability._sandbox.backends.docker.region_files import region_binds, region_variables
from capability._sandbox.backends.docker.traits import Traits
from capability._sandbox.base import GUEST_SCRATCH, NOBODY
from capability._sandbox.engine_address import for_engine
from capability._sandbox.process import CHUNK_BYTES, KILLED, Process, Started
from capability._sandbox.region import Region, current_region
from capability._system import disk, locks
from capability._system.holding import private_root
from capability._system.settings import Settings
from capability._system.watch import report

OWNER_LABEL = "capability.owner"
_ENGINE_SECONDS = 30
_SEALED = "ro,size=4096"


@dataclass(frozen=True)
class Container:
    """What to run under the profile. `command` and `entrypoint` default to the image's own."""

    image: str
    command: Sequence[str] | None = None
    entrypoint: Sequence[str] | None = None
    binds: Sequence[tuple[str, str, bool]] = ()
    """Host path, path inside, and whether it may be written."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    region: Region = field(default_factory=Region)
    """What it names replaces the image's own time zone or locale."""
    network: bool = False
    scratch: str = GUEST_SCRATCH
    more_scratch: Sequence[str] = ()
    writable_volumes: bool = False
    """Whether each VOLUME of the image is more scratch. Otherwise it is empty and read-only."""
    folder: str | None = None
    user: str = f"{NOBODY}:{NOBODY}"
    limits: Mapping[str, int] = field(default_factory=dict)
    allowance: Allowance = field(default_factory=current_allowance)
    seccomp: Mapping[str, Any] | None = None
    """None leaves the engine's own filter, which any program can live with."""


class Engine:
    """The engine that the user's Docker configuration names. Raises Unreachable NO_SANDBOX if it does not answer."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._environ = for_engine(settings.environ)
        # An engine in a virtual machine, as on a Mac, may see only the user's home, where the cache is.
        self.staging = settings.cache / "sandbox" / "mounts"
        with _engine_errors("No Docker engine answers"):
            self.api = docker.from_env(environment=self._environ, timeout=_ENGINE_SECONDS).api
        self._owners = settings.cache / "sandbox" / "owners"
        self._token = os.urandom(12).hex()
        self._started = Started()
        self._lock = threading.Lock()
        self._reaper: subprocess.Popen[bytes] | None = None
        self._claim: BinaryIO | None = None
        self._owner = os.getpid()
        self._uncertain = False

    @property
    def region(self) -> Region:
        """The time zone and locale for a container that starts now. Raises INVALID_CONFIG."""
        return current_region(self._settings.environ)

    @cached_property
    def traits(self) -> Traits:
        """How this engine differs from others."""
        with _engine_errors("Docker could not describe itself"):
            return Traits.of(self.api.info())

    def image(self, reference: str) -> dict[str, Any] | None:
        """What the engine knows of an image that it holds."""
        with _engine_errors(f"Docker could not look up the image {reference}"), contextlib.suppress(NotFound):
            return dict(self.api.inspect_image(reference))  # type: ignore[no-untyped-call]
        return None

    def pull(self, reference: str, credentials: Mapping[str, str] | None = None) -> None:
        """Fetch an image with these credentials, or else the user's. Raises OFFLINE or PULL_FAILED."""
        if self._settings.offline:
            cause = f"The image {reference} is not on this machine, and CAPABILITY_OFFLINE is set."
            raise Unreachable("OFFLINE", cause, "Pull it while online.")
        remedy = "Check its name, and that `docker pull` can fetch it."
        with _engine_errors(f"Docker could not pull {reference}", "PULL_FAILED", remedy):
            login = None if credentials is None else dict(credentials)
            try:
                with warnings.catch_warnings(action="ignore"):
                    events = self.api.pull(reference, stream=True, decode=True, auth_config=login)
            except DockerException as error:
                if isinstance(error, APIError) or login is not None:
                    raise
                # The credential helper is missing or broken, and a public image needs none.
                events = self.api.pull(reference, stream=True, decode=True, auth_config={})
            for event in events:
                if "error" in event:
                    raise DockerException(event["error"])
                if "progress" not in event:
                    report(f"Pulling {reference}: {event.get('status', '')}")

    def run(self, container: Container, *, release: Callable[[], object] | None = None) -> Process:
        """Start a container, attached. Killing the process removes it, and then calls `release`."""
        self._guard()
        try:
            with _engine_errors("Docker could not start the container"):
                process = _Attached(self.api, self._create(container), release, removes_itself=not self.traits.podman)
        except BaseException:
            self._uncertain = True  # the engine may have made a container whose id never reached us
            raise
        self._started.add(process)
        return process

    def close(self) -> None:
        """Remove every container that was started here."""
        if os.getpid() != self._owner:
            return
        self._started.kill()
        with self._lock:
            if self._reaper:
                atexit.unregister(self.close)
                if self._uncertain:
                    self._remove_all(self._token)
                self._reaper.kill()
                self._reaper.communicate()
                self._reaper = None
            if self._claim:
                (self._owners / self._token).unlink(missing_ok=True)
                self._claim.close()
                self._claim = None
        self.api.close()

    def _create(self, container: Container) -> str:
        traits = self.traits
        security = ["no-new-privileges", *([f"seccomp={self._filter(container.seccomp)}"] if container.seccomp else [])]
        # SELinux would hide every mount, and the other cure is to relabel the user's own files.
        security += ["label=disable"] * traits.selinux
        # Podman's own default is more than some machines may grant. It counts all of a user's containers together.
        limits = {**({"nproc": 128 * _limits.PROCESSES} if traits.podman else {}), **container.limits}.items()
        uid = container.user.partition(":")[0]  # must own scratch, whose mode the runtime takes from the image
        owner = "mode=1777" if traits.podman else f"uid={uid}"
        scratch = f"rw,noexec,nosuid,nodev,{owner},size={container.allowance.scratch_bytes}"
        # The engine counts scratch as memory, so any that is more than usual comes on top.
        memory = container.allowance.memory_bytes + container.allowance.scratch_bytes - _limits.SCRATCH_BYTES
        binds = [*container.binds, *region_binds(container.region, self._settings.cache)]
        # The engine would give each VOLUME a folder on its own disk, which no limit covers and nothing wipes.
        declared = (self.api.inspect_image(container.image).get("Config") or {}).get("Volumes") or ()  # type: ignore[no-untyped-call]
        volumes = {posixpath.normpath("/" + volume.lstrip("/")) for volume in declared} - {bind[1] for bind in binds}
        in_memory = dict.fromkeys(volumes, scratch if container.writable_volumes else _SEALED)
        if traits.podman:  # it makes these writable in a read-only container, where nothing would wipe them
            in_memory = dict.fromkeys({"/tmp", "/var/tmp", "/run"} - {bind[1] for bind in binds}, _SEALED) | in_memory
        profile = self.api.create_host_config(
            auto_remove=not traits.podman,
            network_mode="bridge" if container.network else "none",
            ipc_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=security,
            mem_limit=memory,
            memswap_limit=memory,
            nano_cpus=10**9 if traits.limits_cpu else None,
            pids_limit=_limits.PROCESSES,
            ulimits=[Ulimit(name=name, soft=value, hard=value + (name == "cpu")) for name, value in limits],
            tmpfs=in_memory | dict.fromkeys((container.scratch, *container.more_scratch), scratch),
            mounts=[Mount(target, source, "bind", read_only=not write) for source, target, write in binds],
            log_config=LogConfig(type="none"),
        )
        # /dev/mqueue is writable in every container, and nothing here would wipe it between calls.
        profile["Tmpfs"]["/dev/mqueue"] = _SEALED
        variables = {**region_variables(container.region), **container.variables}
        created = self.api.create_container(
            container.image,
            command=None if container.command is None else list(container.command),
            entrypoint=None if container.entrypoint is None else list(container.entrypoint),
            environment=[name if value is None else f"{name}={value}" for name, value in variables.items()],
            working_dir=container.folder,
            user=container.user,
            hostname="sandbox",
            stdin_open=True,
            labels={OWNER_LABEL: self._token},
            healthcheck={"test": ["NONE"]},
            host_config=profile,
            use_config_proxy=False,  # the user's proxy addresses can hold passwords
        )
        if declared:
            self._refuse_volumes(created["Id"])
        return str(created["Id"])

    def _filter(self, profile: Mapping[str, Any]) -> str:
        """Docker takes a seccomp profile as text, and Podman only as a path."""
        if not self.traits.podman:
            return json.dumps(profile)
        path = private_root(self.staging) / f"seccomp-{digest(profile)[:16]}.json"
        if not path.exists():
            disk.write_document(path, profile)
        return str(path)

    def _refuse_volumes(self, identifier: str) -> None:
        mounts = self.api.inspect_container(identifier)["Mounts"]
        if uncovered := [mount["Destination"] for mount in mounts if mount["Type"] == "volume"]:
            self.api.remove_container(identifier, force=True, v=True)
            cause = f"The image declares the volume {clip(uncovered[0], 100)!r}, which no limit would cover."
            raise CapabilityError("NO_SANDBOX", cause, "Use an image whose volumes have absolute paths.")

    def _guard(self) -> None:
        """Before the first container exists, arrange for its removal."""
        with self._lock:
            if self._reaper:
                return
            arguments = [str(os.getpid()), f"{OWNER_LABEL}={self._token}", str(Path(docker.__file__).parents[1])]
            self._reaper = subprocess.Popen(
                [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py")), *arguments, *sys.path[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=self._environ,
                start_new_session=True,
            )
            atexit.register(self.close)
            with contextlib.suppress(OSError):
                self._sweep()

    def _sweep(self) -> None:
        """Clear up after owners that were killed together with their reapers. A live owner holds its file's lock."""
        self._owners.mkdir(parents=True, exist_ok=True)
        for path in self._owners.glob("[!.]*"):
            with contextlib.suppress(OSError), path.open("rb") as claim:
                if locks.take(claim):
                    self._remove_all(path.name)
                    path.unlink()
        unlisted = self._owners / f".{self._token}"
        self._claim = locks.lock(unlisted)
        unlisted.rename(self._owners / self._token)

    def _remove_all(self, token: str) -> None:
        with contextlib.suppress(DockerException, OSError):
            for container in self.api.containers(all=True, filters={"label": f"{OWNER_LABEL}={token}"}):
                self.api.remove_container(container["Id"], force=True, v=True)


class _Attached(Process):
    """A container's three streams on one socket. Output comes in frames: stream, three zeros, length, payload."""

    def __init__(
        self, api: docker.APIClient, identifier: str, release: Callable[[], object] | None, *, removes_itself: bool
    ) -> None:
        super().__init__()
        self._api = api
        self._id = identifier
        self._release, self._removes_itself = release, removes_itself
        self._frames = bytearray()
        self._exit: int | None = None
        self._exited = threading.Event()
        with contextlib.ExitStack() as undo:
            undo.callback(self._remove)
            self._stream: Any = api.attach_socket(identifier, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self._socket = getattr(self._stream, "_sock", self._stream)
            undo.callback(self._hang_up)
            self._socket.setblocking(False)
            address = f"{api.base_url}/v{api.api_version}/containers/{identifier}/wait"
            wait = partial(api.post, address, stream=True, timeout=(_ENGINE_SECONDS, None))
            # Docker is asked before the start, because the container removes itself and takes its status along.
            # Podman answers that question with 0 whatever the status, so there the container stays to be asked.
            answer = wait(params={"condition": "removed"}) if removes_itself else None
            api.start(identifier)
            threading.Thread(
                target=self._await_exit, args=[wait if answer is None else lambda: answer], daemon=True
            ).start()
            undo.pop_all()

    def close_input(self) -> None:
        with contextlib.suppress(OSError):
            if isinstance(self._socket, socket.socket):
                socket.socket.shutdown(self._socket, socket.SHUT_WR)  # a TLS socket's own method stops decrypting
            else:
                self._socket.shutdown(socket.SHUT_WR)

    def _await_exit(self, ask: Callable[[], Any]) -> None:
        with contextlib.suppress(OSError, ValueError, KeyError), ask() as answer:
            self._exit = int(answer.json()["StatusCode"])
        self._exited.set()

    def _sources(self) -> list[int]:
        return [self._socket.fileno()]

    def _sink(self) -> int:
        return int(self._socket.fileno())

    def _receive(self, descriptor: int) -> None:
        try:
            data = self._socket.recv(CHUNK_BYTES)
        except (BlockingIOError, ssl.SSLWantReadError):
            return
        except OSError:
            data = b""
        self._ended = not data
        self._frames += data
        while len(self._frames) >= (end := 8 + int.from_bytes(self._frames[4:8])):
            (self._output if self._frames[0] == 1 else self.errors).extend(self._frames[8:end])
            del self._frames[:end]

    def _send(self, data: memoryview) -> int:
        try:
            return int(self._socket.send(data))
        except (BlockingIOError, ssl.SSLWantWriteError):
            return 0

    def _status(self, seconds: float) -> int | None:
        if not self._exited.wait(seconds):
            return None
        if self._exit is None and not self.killed:
            raise Unreachable("NO_SANDBOX", "The Docker engine went away during the call.", "Start it again.")
        return KILLED if self._exit is None else self._exit

    def _destroy(self) -> None:
        self._hang_up()  # first, because an engine that is blocked on writing to us can't remove the container
        if not (self._exited.is_set() and self._removes_itself):
            self._remove()
            self._exited.wait(_ENGINE_SECONDS)
        if self._release:
            self._release()

    def _remove(self) -> None:
        with contextlib.suppress(DockerException, OSError):  # it is removing itself, or the engine is gone
            self._api.remove_container(self._id, force=True, v=True)

    def _hang_up(self) -> None:
        if response := getattr(self._stream, "_response", None):
            response.close()
        self._socket.close()


@contextlib.contextmanager
def _engine_errors(
    what: str, code: str = "NO_SANDBOX", remedy: str = "Check the engine with `docker info`, or run `cap doctor`."
) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        cause: BaseException = error
        while cause.__context__ and not getattr(cause, "explanation", None):
            cause = cause.__context__
        reason = getattr(cause, "explanation", None) or getattr(cause, "strerror", None) or cause
        raise Unreachable(code, f"{what} ({clip(inert(str(reason), one_line=True), 300)}).", remedy) from None
