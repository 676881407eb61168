"""What every back end offers, and what it is asked to start."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from capability._model import limits as _limits
from capability._model.allowance import Allowance, current_allowance
from capability._model.errors import CapabilityError
from capability._model.receipt import Isolation
from capability._sandbox.process import Process
from capability._sandbox.reach import Reach
from capability._sandbox.region import Region

Runtime = Literal["python", "node"]

NOBODY = 65534
GUEST_CODE = Path(__file__).with_name("guest")

# Where a guest with a file system of its own finds things. Granted folders keep their host paths, so scratch
# cannot be /tmp: wiping it between calls would wipe a granted folder below it.
GUEST_ROOT = PurePosixPath("/capability")
GUEST_SCRATCH = str(GUEST_ROOT / "scratch")
SCRATCH_VARIABLES = ("HOME", "TMPDIR")
ZONE_VARIABLES = ("TZDIR", "PYTHONTZPATH")  # set where the machine keeps its time zones in an unusual place

_FIXED_VARIABLES = {"OPENSSL_CONF": "/dev/null"}
_PYTHON_VARIABLES = {
    "PYTHONHASHSEED": "0",
    # Native thread pools don't survive a fork, and their buffers would count against the memory limit.
    **{f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "RAYON")},
    # Nor does the thread in which jemalloc tidies up. Its setting is named after the prefix that it was built with.
    **{f"{prefix}MALLOC_CONF": "background_thread:false" for prefix in ("", "JE_ARROW_", "_RJEM_")},
}
_TRUST_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")  # filled in by hosts/guest/tunnel.py
_PYTHON_OPTIONS = ("-S", "-s", "-P", "-B", "-X", "utf8")  # -S: no site module, so no .pth file runs


@dataclass(frozen=True)
class Interpreter:
    """A sandbox's Python or Node. `platform` is as `uv --python-platform` takes it."""

    version: str
    platform: str


@dataclass(frozen=True)
class Grants:
    """Authority beyond the profile. A granted folder has the same path inside as outside."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    network: bool = False  # all of it
    hosts: Reach | None = None

    def folders(self) -> dict[str, bool]:
        """Each granted path, outermost first, and whether it may be written. Raises INVALID_GRANT."""
        writable = [path.resolve() for path in self.write]
        paths = sorted({path.absolute() for path in (*self.read, *self.write)})
        for path in paths:
            if not path.exists():
                raise CapabilityError("INVALID_GRANT", f"The granted folder {path} does not exist.", "Create it first.")
            real = path.resolve()
            if real == real.parent or real.parts[1] in ("proc", "sys", "dev", GUEST_ROOT.name):
                raise CapabilityError("INVALID_GRANT", f"{path} cannot be granted.", "Name an ordinary folder.")
        return {str(path): any(map(path.resolve().is_relative_to, writable)) for path in paths}


NO_GRANTS = Grants()


@dataclass(frozen=True)
class Launch:
    """A program to confine. A Path among `arguments` lies in a mount, and the guest is given its own name for it."""

    runtime: Runtime
    arguments: Sequence[str | Path]
    mounts: Sequence[Path] = ()
    grants: Grants = NO_GRANTS
    cpu_seconds: int = _limits.CALL_SECONDS * 2
    region: Region = field(default_factory=Region)
    allowance: Allowance = field(default_factory=current_allowance)  # its memory and scratch space

    def __post_init__(self) -> None:
        sys.audit("capability.launch", self.mounts)  # `cap conformance` listens for code that is run too early

    def places(self) -> dict[Path, str]:
        """Where each mount lies in a guest that has a file system of its own."""
        return {mount: str(GUEST_ROOT / str(number)) for number, mount in enumerate(dict.fromkeys(self.mounts))}

    def command(self, executable: str, places: Mapping[Path, str]) -> list[str]:
        """The command line, given where the mounts lie."""

        def locate(path: Path) -> str:
            mount = max(filter(path.is_relative_to, places), key=lambda mount: len(mount.parts))
            return str(PurePosixPath(places[mount], *path.relative_to(mount).parts))

        options = _PYTHON_OPTIONS if self.runtime == "python" else ()
        return [executable, *options, *(locate(item) if isinstance(item, Path) else item for item in self.arguments)]

    def variables(self) -> dict[str, str]:
        """The guest's whole environment, apart from the names of its scratch folder."""
        fixed = _FIXED_VARIABLES | (_PYTHON_VARIABLES if self.runtime == "python" else {})
        if self.grants.hosts and self.runtime == "python":
            fixed |= dict.fromkeys(_TRUST_VARIABLES, "")
        return {**fixed, **self.grants.variables, **self.region.variables()}

    def limits(self) -> dict[str, int]:
        """The resource limits of each guest process, by their names in setrlimit(2)."""
        return {
            "data": self.allowance.memory_bytes,
            "stack": 8 * _limits.MIB,
            "fsize": self.allowance.scratch_bytes,
            "nofile": _limits.OPEN_FILES,
            "cpu": self.cpu_seconds,
            "core": 0,
        }


class Sandbox(ABC):
    """A way to run foreign code under the one profile. Safe to share between threads."""

    kind: str

    @property
    @abstractmethod
    def python(self) -> Interpreter:
        """The Python that guests get."""

    @property
    @abstractmethod
    def node(self) -> Interpreter | None:
        """The Node that guests get, if there is one."""

    @property
    @abstractmethod
    def region(self) -> Region:
        """The time zone and locale for a call that starts now. Raises INVALID_CONFIG."""

    @property
    def staging(self) -> Path | None:
        """Where a folder must lie for a container to see it as it changes. None is anywhere."""
        return None

    @abstractmethod
    def isolation(self, runtime: Runtime = "python", grants: Grants = NO_GRANTS) -> Isolation:
        """What a receipt says of a call that ran here."""

    @abstractmethod
    def start(self, launch: Launch) -> Process:
        """Start a confined program, which ends with this process at the latest. Raises NO_SANDBOX or NO_RUNTIME."""

    @abstractmethod
    def close(self) -> None:
        """End every program that was started here."""


def uv_platform(machine: str, libc: str) -> str:
    """The newest platform that uv knows and that this C library (`glibc 2.36`, or empty for musl) can run."""
    if not libc.startswith("glibc"):
        return f"{machine}-unknown-linux-musl"
    minor = int(libc.split(".")[1])
    return f"{machine}-manylinux_2_{max(known for known in (17, 28, *range(31, 41)) if known <= max(minor, 17))}"


def is_public(path: Path) -> bool:
    """Whether any user may read a file, or a folder and what lies directly in it."""
    entries = [path, *path.iterdir()] if path.is_dir() else [path]
    modes = [(entry.lstat().st_mode, 0o005 if entry.is_dir() else 0o004) for entry in entries]
    return all(mode & needed == needed for mode, needed in modes)
