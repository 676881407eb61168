"""What ordinary Python takes for granted, and a sandbox lacks. Nothing here confines: the kernel does that."""

import errno
import os
import sys
from importlib.machinery import PathFinder
from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any, NoReturn

_POOL_SIZE = 4  # a pool takes a process for each core, and a large machine's would pass the sandbox's limits


def provide(paths: "Sequence[str]", *, landlock: bool) -> None:
    """Prepare this process for the packages in `paths`, before any of them is imported."""
    programs = [folder for path in paths if os.path.isdir(folder := f"{path}/bin")]
    os.environ["PATH"] = os.pathsep.join([*programs, os.environ.get("PATH", os.defpath)])
    os.environ.setdefault("PYTHONPATH", os.pathsep.join(paths))
    cores = min(os.cpu_count() or 1, _POOL_SIZE)
    vars(os).update({name: lambda: cores for name in ("cpu_count", "process_cpu_count") if hasattr(os, name)})
    changes: dict[str, Callable[[Any], object]] = {"multiprocessing.context": _fork_by_default}
    if landlock:
        vars(os).update(dict.fromkeys(("fork", "forkpty", "posix_spawn", "posix_spawnp", "system"), _no_process))
        vars(__import__("_posixsubprocess")).update(fork_exec=_no_process)
        changes |= {
            "multiprocessing.synchronize": _lock_between_threads,
            "multiprocessing.shared_memory": _share_in_scratch,
            "multiprocessing.heap": lambda heap: heap.Arena._dir_candidates.clear(),
            "shutil": _copy_content_alone,
        }
    sys.meta_path.insert(0, _OnImport(changes))


class _OnImport:
    """Changes a standard module when it is imported, so that a worker that never uses it pays nothing."""

    def __init__(self, changes: "dict[str, Callable[[Any], object]]") -> None:
        self._changes = changes

    def find_spec(self, name: str, path: "Sequence[str] | None", target: object = None) -> "ModuleSpec | None":
        if name not in self._changes or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module
        loader.exec_module = lambda module: (execute(module), self._changes[name](module))
        return spec


def _fork_by_default(context: "Any") -> None:
    """From Python 3.14 the default is a server of forks, which listens on a socket."""
    context._default_context._default_context = context._concrete_contexts["fork"]


def _no_process(*_: object, **__: object) -> "NoReturn":
    raise OSError(errno.EPERM, "landlock mode cannot start processes")  # failures.py knows these words


def _lock_between_threads(synchronize: "Any") -> None:
    """Named semaphores lie in /dev/shm, which in landlock mode is the machine's own, and closed."""
    synchronize._multiprocessing = __import__(f"{__package__}.semaphores", fromlist=["SemLock"])


def _share_in_scratch(shared_memory: "Any") -> None:
    def place(name: str) -> str:
        return os.path.join(os.environ["TMPDIR"], f".shm-{name.lstrip('/')}")

    shared_memory._posixshmem = SimpleNamespace(
        shm_open=lambda name, flags, mode: os.open(place(name), flags, mode),
        shm_unlink=lambda name: os.unlink(place(name)),
    )
    shared_memory.resource_tracker = SimpleNamespace(register=_nothing, unregister=_nothing)  # it is a process


def _copy_content_alone(shutil: "Any") -> None:
    """Landlock mode refuses to set a file's mode or times."""
    shutil.copymode = shutil.copystat = _nothing


def _nothing(*_: object, **__: object) -> None:
    pass
