"""The embedded back end: namespaces, Landlock and seccomp, or Landlock and a stricter filter without namespaces."""

import contextlib
import marshal
import os
import platform
import select
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.receipt import Isolation
from capability._sandbox.backends import seccomp
from capability._sandbox.backends.linux import runtimes
from capability._sandbox.backends.syscalls import MACHINES
from capability._sandbox.base import (
    GUEST_SCRATCH,
    NO_GRANTS,
    NOBODY,
    SCRATCH_VARIABLES,
    ZONE_VARIABLES,
    Grants,
    Interpreter,
    Launch,
    Runtime,
    Sandbox,
    is_public,
)
from capability._sandbox.findings import Findings
from capability._sandbox.hosts.starting import with_hosts
from capability._sandbox.process import CHUNK_BYTES, Process, Started
from capability._sandbox.region import ZONES, Region, current_region
from capability._system.settings import Settings
from capability._system.watch import checkpoint

MODES = ("namespaces", "landlock")

_NICENESS = 5
_STOP_SECONDS = 10
_RUN_LAUNCHER = "import sys; sys.path.append(sys.argv[1]); from launcher.main import main; main()"


class LinuxSandbox(Sandbox):
    """Confines the machine's own interpreters, with nothing to install."""

    kind = "linux"

    def __init__(self, settings: Settings, findings: Findings) -> None:
        """Take the remembered mode, or find one by launching. Raises NO_SANDBOX."""
        if sys.platform != "linux" or platform.machine() not in MACHINES or sys.maxsize < 2**32:
            raise CapabilityError("NO_SANDBOX", "The embedded sandbox needs 64-bit Linux on x86-64 or aarch64.")
        wanted = settings.environ.get("CAPABILITY_LINUX_MODE", "").strip().lower() or "auto"
        if wanted not in ("auto", *MODES):
            remedy = "Use auto, namespaces or landlock."
            raise CapabilityError("INVALID_CONFIG", f"CAPABILITY_LINUX_MODE is {wanted!r}.", remedy)
        self._modes = MODES if wanted == "auto" else (wanted,)
        self._settings = settings
        self._findings = findings
        self._started = Started()
        self._python = runtimes.own_python()
        self._question = ("linux", wanted, os.geteuid(), platform.release(), self._python.executable)
        remembered = findings.get(self._question)
        self.mode: str = remembered if remembered in self._modes else self._find_mode()

    @property
    def python(self) -> Interpreter:
        return self._python.interpreter

    @property
    def node(self) -> Interpreter | None:
        return self._node.interpreter if self._node else None

    @property
    def region(self) -> Region:
        return current_region(self._settings.environ)

    def isolation(self, runtime: Runtime = "python", grants: Grants = NO_GRANTS) -> Isolation:
        version = self._installed(runtime).interpreter.version
        place = Isolation(kind=self.kind, mode=self.mode, runtime=f"{runtime} {version}", network=grants.network)
        return self.region.recorded(place)

    @with_hosts
    def start(self, launch: Launch) -> Process:
        try:
            return self._start(launch, self.mode)
        except _Refused:
            self.mode = self._find_mode()  # what the machine allows may have changed since it was remembered
        try:
            return self._start(launch, self.mode)
        except _Refused as refusal:
            raise CapabilityError(
                "NO_SANDBOX", f"The sandbox did not start ({refusal}).", "Run `cap doctor`."
            ) from None

    def close(self) -> None:
        self._started.kill()

    @cached_property
    def _node(self) -> runtimes.Installed | None:
        return runtimes.find_node(self._settings, self._findings)

    def _installed(self, runtime: Runtime) -> runtimes.Installed:
        if installed := self._python if runtime == "python" else self._node:
            return installed
        raise CapabilityError("NO_RUNTIME", "Node is not installed.", "Install it, and put `node` on PATH.")

    def _find_mode(self) -> str:
        refusals = []
        for mode in self._modes:
            try:
                with self._start(Launch("python", ("-c", "pass")), mode) as process:
                    if status := process.wait(time.monotonic() + limits.WORKER_START_SECONDS):
                        raise _Refused(process.last_words() or f"Python exited with status {status}")
            except _Refused as refusal:
                refusals.append(f"{mode} mode: {refusal}")
            else:
                self._findings.put(self._question, mode)
                return mode
        self._findings.put(self._question, None)
        raise CapabilityError(
            "NO_SANDBOX",
            f"The embedded sandbox cannot start here ({'; '.join(refusals)}).",
            "It needs user namespaces, or Linux 5.13 or later with Landlock enabled.",
        )

    def _start(self, launch: Launch, mode: str) -> Process:
        try:
            plan = _plan(launch, self._installed(launch.runtime), own_root=mode == "namespaces")
            process = _Supervised(self._python, plan)
        except OSError as error:
            raise _Refused(error) from None
        self._started.add(process)
        return process


class _Refused(Exception):
    """The machine would not confine a program in the way that was asked."""


def _plan(launch: Launch, installed: runtimes.Installed, *, own_root: bool) -> dict[str, Any]:
    """Everything that the launcher needs to know, decided here so that it imports next to nothing."""
    machine, grants, most = platform.machine(), launch.grants, launch.allowance
    places = launch.places() if own_root else {mount: str(mount.resolve()) for mount in launch.mounts}
    granted = grants.folders()
    binds = [(path, path, path == os.devnull) for path in runtimes.system_paths(installed, network=grants.network)]
    binds += [(str(mount.resolve()), place, False) for mount, place in places.items()]
    binds += [(path, path, writable) for path, writable in granted.items()]
    needed = [mount.resolve() for mount in launch.mounts] + [Path(installed.executable), *installed.folders]
    variables = installed.variables | launch.variables()
    if (zone := launch.region.zone_file()) and not zone.is_relative_to(ZONES):
        zones = str(zone).removesuffix(f"/{launch.region.time_zone}")
        binds.append((zones, zones, False))
        needed.append(Path(zones))
        variables |= dict.fromkeys(ZONE_VARIABLES, zones)
    as_nobody = not granted and _can_become_nobody() and all(_nobody_reads(path, own_root) for path in needed)
    counted_forks = own_root and (as_nobody or os.getuid() != 0)
    rules = seccomp.allow_list(own_root=own_root, counted_forks=counted_forks, network=grants.network)
    scratch = GUEST_SCRATCH if own_root else _disk_scratch()
    as_nobody = as_nobody and (own_root or _nobody_reaches(Path(scratch)))
    return {
        "owner": os.getpid(),
        "command": launch.command(installed.executable, places),
        "variables": variables | dict.fromkeys(SCRATCH_VARIABLES, scratch),
        "own_root": own_root,
        "as_nobody": as_nobody,
        "network": grants.network,
        "binds": binds,
        "scratch": scratch,
        "nice": _NICENESS,
        "limits": launch.limits() | ({"nproc": limits.PROCESSES} if counted_forks else {}),
        # Pages that a fork shares with its parent are counted for both, hence the factor.
        "bounds": {"memory": 2 * most.memory_bytes, "tasks": limits.PROCESSES, "scratch": most.scratch_bytes},
        "filter": seccomp.program(rules, machine, supervised=False),
        "supervised_filter": None if counted_forks else seccomp.program(rules, machine),
        "signalling": [seccomp.number(name, machine) for name in ("kill", "tkill", "tgkill")],
        **{name: seccomp.number(name, machine) for name in ("seccomp", "pivot_root")},
    }


def _disk_scratch() -> str:
    """A free path, as the kernel will spell it when the supervisor asks what a guest has open."""
    return str(Path(tempfile.gettempdir()).resolve() / f"capability-scratch-{os.urandom(8).hex()}")


def _can_become_nobody() -> bool:
    """Root can, unless a container took the right away or knows no such user."""
    if os.geteuid() != 0:
        return False
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    chown_kill_setgid_setuid = 0b11100001
    ranges = (map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines())
    return int(status["CapEff"], 16) & chown_kill_setgid_setuid == chown_kill_setgid_setuid and any(
        first <= NOBODY < first + count for first, _, count in ranges
    )


def _nobody_reads(path: Path, own_root: bool) -> bool:
    return is_public(path) and (own_root or _nobody_reaches(path))


def _nobody_reaches(path: Path) -> bool:
    return all(parent.stat().st_mode & 0o001 for parent in path.parents)


class _Supervised(Process):
    """The launcher, whose standard streams and exit status are its guest's."""

    def __init__(self, python: runtimes.Installed, plan: dict[str, Any]) -> None:
        super().__init__()
        self._scratch: str | None = None if plan["own_root"] else plan["scratch"]
        report, reporting = os.pipe()
        with os.fdopen(report, "rb", buffering=0) as reports:
            try:
                self._child = subprocess.Popen(
                    [python.executable, "-I", "-S", "-c", _RUN_LAUNCHER, str(Path(__file__).parent)],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[reporting],
                    cwd="/",
                    env=python.variables,
                    start_new_session=True,
                )
            finally:
                os.close(reporting)
            self._pipes = cast(list[IO[bytes]], [self._child.stdin, self._child.stdout, self._child.stderr])
            self._open = {self._pipes[1].fileno(): self._output, self._pipes[2].fileno(): self.errors}
            os.set_blocking(self._sink(), False)
            try:
                self._hand_over(marshal.dumps(plan | {"report": reporting}), reports)
            except BaseException:
                self.kill()
                raise

    def _hand_over(self, plan: bytes, reports: IO[bytes]) -> None:
        deadline = time.monotonic() + limits.WORKER_START_SECONDS
        self.write(len(plan).to_bytes(4) + plan, deadline)
        poller = select.poll()
        poller.register(reports, select.POLLIN)
        while not poller.poll(100):
            checkpoint()
            if time.monotonic() > deadline:
                raise _Refused("the launcher did not answer")
        if reason := reports.read(limits.ERROR_CHARS):
            raise _Refused(reason.decode(errors="replace"))

    def close_input(self) -> None:
        with self._channel:
            self._pipes[0].close()

    def _sources(self) -> list[int]:
        return list(self._open)

    def _sink(self) -> int:
        return self._pipes[0].fileno()

    def _receive(self, descriptor: int) -> None:
        if data := os.read(descriptor, CHUNK_BYTES):
            self._open[descriptor] += data
        else:
            del self._open[descriptor]
            self._ended = not self._open

    def _send(self, data: memoryview) -> int:
        return self._pipes[0].write(data) or 0

    def _status(self, seconds: float) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._child.wait(seconds)
            return status if status >= 0 else 128 - status
        return None

    def _destroy(self) -> None:
        self._child.terminate()
        if self._status(_STOP_SECONDS) is None:
            self._child.kill()
            self._child.wait()
        for pipe in self._pipes:
            pipe.close()
        if self._scratch and self._child.returncode < 0:  # the supervisor was killed before it could tidy up
            from capability._sandbox.backends.linux.launcher.scratch import remove_tree

            with contextlib.suppress(OSError):
                remove_tree(self._scratch)
