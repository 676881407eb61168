"""Running a pinned image: one hardened container for each call."""

import re
import signal
import tempfile
import time
from pathlib import Path, PurePosixPath
from typing import Any

from capability._sandbox import KILLED, SCRATCH_VARIABLES, Process, limit_named
from capability._sandbox.backends.docker.containers import Container, Engine
from capability.protocol import Binding, CapabilityError, Isolation, Outcome, clip, disk, json_values, limits
from capability_binders.oci._images import Defaults
from capability_binders.oci._invocation import Invocation, read_invocation

_WORK = "/work"
_TEMPORARY = "/tmp"
_STDERR_BYTES = 64 * limits.KIB
_SHOWN_BYTES = 16 * limits.KIB
_LIMITS = {"fsize": limits.SCRATCH_BYTES, "nofile": 4 * limits.OPEN_FILES, "core": 0}
# An engine's words for a command that it could not execute.
_UNSTARTABLE = re.compile(r"exec: |No command specified|no command specified")


class ImageRunner:
    """Calls share nothing: each gets a new container of the image with this id."""

    def __init__(self, engine: Engine, known: dict[str, Any], name: str, *, network: bool) -> None:
        self._engine, self._id = engine, known["Id"]
        self._defaults = Defaults.model_validate(known.get("Config") or {})
        self._place = Isolation(kind="docker", image=name, network=network)

    @property
    def isolation(self) -> Isolation:
        """Where calls run."""
        return self._engine.region.recorded(self._place)

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        """Run to the end. Raises EXECUTION_FAILED for a non-zero exit, TIMEOUT or OUTPUT_TOO_LARGE."""
        invocation = read_invocation(input)
        # A file that the command was not told of would only show up in its listings.
        wanted = out if out and out not in invocation.files and _mentions(invocation.args, out) else None
        with tempfile.TemporaryDirectory(prefix="capability-image-") as private:
            with self._start(binding, invocation, Path(private), wanted) as process:
                status, stdout = _finish(process, invocation.stdin, limits.FILE_BYTES if out else None)
            if status:
                raise _failure(binding, status, stdout, process)
            written = disk.read_bytes(Path(private, "out"), limits.FILE_BYTES) if wanted else b""
        cut = len(process.errors) >= _STDERR_BYTES
        notes = (f"Only the last {_STDERR_BYTES // limits.KIB} KiB of stderr were kept.",) if cut else ()
        streams = {"stdout": _stream(stdout), "stderr": process.errors.decode(errors="replace")}
        value = json_values.binary(written or stdout) if out else {"exitCode": status, **streams}
        return Outcome(value, notes, {"exitCode": status})

    def close(self) -> None:
        """Nothing lasts between calls."""

    def _start(self, binding: Binding, invocation: Invocation, private: Path, out: str | None) -> Process:
        own = self._defaults.folder not in (None, "", "/")
        folder = PurePosixPath("/", self._defaults.folder or "") if own else PurePosixPath(_WORK)
        # Files are mounted one by one: a writable folder of the host could be filled without limit.
        binds = [
            (_shared(private / str(number), data, 0o444), str(folder / name), False)
            for number, (name, data) in enumerate(invocation.files.items())
        ]
        binds += [(_shared(private / "out", b"", 0o666), str(folder / out), True)] if out else []
        container = Container(
            self._id,
            command=invocation.args or None,
            binds=binds,
            variables=dict.fromkeys(SCRATCH_VARIABLES, _TEMPORARY),
            region=self._engine.region,
            network=bool(self._place.network),
            scratch=_TEMPORARY,
            more_scratch=[] if own else [_WORK],
            writable_volumes=True,
            folder=str(folder),
            limits=_LIMITS,
        )
        try:
            return self._engine.run(container)
        except CapabilityError as error:
            if not self._engine.image(self._id):
                raise CapabilityError("STALE_BINDING", f"Docker no longer has {self._place.image}.") from None
            if "source path does not exist" in error.message:
                cause = "The engine cannot see this machine's files, so it can be given no file, zone or locale."
                raise CapabilityError(
                    "NO_SANDBOX", cause, "Use a local engine, or no files, TZ=UTC and LC_ALL=C."
                ) from None
            if not (reason := _UNSTARTABLE.search(error.message)):
                raise
            said = error.message[reason.start() :].rpartition(").")[0].removesuffix(": unknown")
            remedy = "The first argument must be a program in the image, unless it has an entry point."
            raise CapabilityError(
                "EXECUTION_FAILED", f"{binding.contract.name} did not start ({said}).", remedy
            ) from None


def _mentions(args: list[str], name: str) -> bool:
    return any(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", argument) for argument in args)


def _shared(path: Path, data: bytes, mode: int) -> str:
    path.write_bytes(data)
    path.chmod(mode)  # for the container's user; its folder keeps this machine's other users out
    return str(path)


def _finish(process: Process, stdin: bytes, limit_bytes: int | None) -> tuple[int, bytes]:
    deadline, stdout = time.monotonic() + limits.CALL_SECONDS, bytearray()
    limit_bytes = limit_bytes or limits.COMMAND_OUTPUT_BYTES
    process.error_bytes = _STDERR_BYTES
    try:
        process.write(stdin, deadline)
        process.close_input()
        while piece := process.read(deadline):
            stdout += piece
            if len(stdout) > limit_bytes:
                cause = f"The command wrote more than the limit of {limit_bytes // limits.MIB} MiB, and was ended."
                raise CapabilityError("OUTPUT_TOO_LARGE", cause, "Ask for less at a time.")
            if time.monotonic() > deadline:
                break
        return process.wait(deadline), bytes(stdout)
    except CapabilityError as error:
        if error.code != "TIMEOUT":
            raise
        cause = f"The command was still running after {limits.CALL_SECONDS:g} s, and was ended."
        raise CapabilityError("TIMEOUT", cause, details=_tails(bytes(stdout), process)) from None


def _failure(binding: Binding, status: int, stdout: bytes, process: Process) -> CapabilityError:
    words = clip(process.last_words(), limits.ERROR_CHARS // 2)
    cause = f"{binding.contract.name} exited with status {status}" + (f": {words}" if words else ".")
    if status == KILLED:
        remedy = f"It may have passed the memory limit of {limits.MEMORY_BYTES // limits.MIB} MiB."
    else:
        said = "EFBIG" if status == 128 + signal.SIGXFSZ else process.errors[-_SHOWN_BYTES:].decode(errors="replace")
        remedy = limit_named(said, _LIMITS["nofile"])
    return CapabilityError("EXECUTION_FAILED", cause, remedy, {"exitCode": status, **_tails(stdout, process)})


def _tails(stdout: bytes, process: Process) -> dict[str, Any]:
    streams = {"stdout": stdout, "stderr": bytes(process.errors)}
    tails: dict[str, Any] = {name: data[-_SHOWN_BYTES:].decode(errors="replace") for name, data in streams.items()}
    return tails | ({"truncated": True} if max(map(len, streams.values())) > _SHOWN_BYTES else {})


def _stream(data: bytes) -> Any:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return json_values.binary(data)
