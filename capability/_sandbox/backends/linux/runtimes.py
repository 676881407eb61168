"""The machine's own interpreters, and the few files beside them that a confined one may read."""

import contextlib
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from capability._model import limits
from capability._sandbox.base import Interpreter, uv_platform
from capability._sandbox.findings import Findings
from capability._system.settings import Settings

# Not all of /usr or /etc: applications and their secrets live there too.
_SYSTEM = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/local/lib64 /nix/store /gnu/store /etc/ld.so.cache
    /usr/share/zoneinfo /usr/share/nodejs /usr/share/icu /usr/share/fonts
    /etc/mime.types /etc/httpd/mime.types /etc/httpd/conf/mime.types /etc/apache2/mime.types
    /dev/null /dev/zero /dev/random /dev/urandom
"""
_FOR_NETWORK = """
    /etc/resolv.conf /etc/hosts /etc/nsswitch.conf /etc/services /etc/gai.conf /etc/ssl/certs /etc/ssl/cert.pem
    /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/ca-trust /etc/ca-certificates /usr/share/ca-certificates
"""


@dataclass(frozen=True)
class Installed:
    """An interpreter on this machine, with the folders and variables that it needs in order to start."""

    interpreter: Interpreter
    executable: str
    folders: tuple[Path, ...]
    variables: dict[str, str] = field(default_factory=dict)


def own_python() -> Installed:
    """The interpreter that runs this process, without its virtual environment."""
    executable = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    prefixes = (Path(sys.base_prefix), Path(sys.base_exec_prefix), executable.parent.parent)
    folders = _library_folders(*prefixes)
    # A relocated build finds its own libpython only through this variable.
    variables = {"LD_LIBRARY_PATH": ":".join(map(str, folders))} if "LD_LIBRARY_PATH" in os.environ else {}
    return Installed(Interpreter(platform.python_version(), _platform()), str(executable), folders, variables)


def find_node(settings: Settings, findings: Findings) -> Installed | None:
    """The Node on PATH. It is asked where it lies, because a version manager's shim cannot run confined."""
    search = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(settings.environ)))
    if not (command := shutil.which("node", path=search)):
        return None
    question = ("node", command, Path(command).stat().st_ctime)
    answer = findings.get(question)
    if not answer or not Path(answer[0]).exists():
        try:
            asking = [command, "-p", "process.execPath + '\\n' + process.versions.node"]
            output = subprocess.check_output(
                asking,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",  # a version manager would run whichever Node the working folder's files name
                env=settings.environ,
                timeout=limits.WORKER_START_SECONDS,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        answer = os.fsdecode(output).splitlines()[-2:]
        if len(answer) != 2:
            return None
        if Path(answer[0]).resolve() == Path(command).resolve():  # a shim may choose another version next time
            findings.put(question, answer)
    executable = Path(answer[0]).resolve()
    return Installed(Interpreter(answer[1], _platform()), str(executable), _library_folders(executable.parent.parent))


def system_paths(installed: Installed, *, network: bool) -> list[str]:
    """What a guest may read besides its mounts, outermost first."""
    names = [*_SYSTEM.split(), *(_FOR_NETWORK.split() if network else ()), installed.executable, *installed.folders]
    if platform.machine() == "aarch64":  # there cpuinfo, which onnxruntime and torch load, aborts without it
        names.append("/sys/devices/system/cpu")
    paths = sorted({path for path in map(Path, names) if os.access(path, os.F_OK)})
    return [str(path) for path in paths if not any(parent in paths for parent in path.parents)]


def _library_folders(*prefixes: Path) -> tuple[Path, ...]:
    folders = (prefix / name for prefix in prefixes for name in ("lib", "lib64"))
    return tuple(dict.fromkeys(folder for folder in folders if folder.is_dir()))


def _platform() -> str:
    libc = None
    with contextlib.suppress(ValueError, OSError):
        libc = os.confstr("CS_GNU_LIBC_VERSION")
    return uv_platform(platform.machine(), libc or "")
