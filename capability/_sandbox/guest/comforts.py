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
    os.environ.setdefault("USER", "nobody")  # there is no list of users for `getpass` to look in
    cores = min(os.cpu_count() or 1, _POOL_SIZE)
    vars(os).update({name: lambda: cores for name in ("cpu_count", "process_cpu_count") if hasattr(os, name)})
    changes: dict[str, Callable[[Any], object]] = {
        "multiprocessing.context": _start_without_a_server,
        "multiprocessing.spawn": _hand_on_the_script,
        "multiprocessing.managers": lambda managers: setattr(managers.BaseManager, "start", _no_manager),
        "subprocess": _start_python_programs,
    }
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


def _start_without_a_server(context: "Any") -> None:
    """A server of forks listens on a socket. From Python 3.14 it is the default."""
    methods = context._concrete_contexts
    context._default_context._default_context, methods["forkserver"] = methods["fork"], methods["spawn"]


def _hand_on_the_script(spawn: "Any") -> None:
    """A spawned process finds a function by importing its module, and script.py runs a script from no file."""
    prepare = spawn.get_preparation_data

    def with_script(name: str) -> "Any":
        data = prepare(name)
        if script := getattr(sys.modules.get("linecache"), "cache", {}).get("<script>"):
            os.makedirs(folder := os.path.join(os.environ["TMPDIR"], ".script"), exist_ok=True)
            if not os.path.exists(path := os.path.join(folder, "__script__.py")):
                with open(path, "w", encoding="utf-8") as file:
                    file.writelines(script[2])
            data["sys_path"].append(folder)
            if "__script__" not in sys.modules:
                data["init_main_from_path"] = path
        return data

    spawn.get_preparation_data = with_script


def _start_python_programs(subprocess: "Any") -> None:
    """An installer writes the interpreter's path into a wheel's commands, but unpacked wheels serve any sandbox."""
    start = subprocess.Popen.__init__

    def with_interpreter(self: object, args: "Any", *more: object, **options: object) -> None:
        words = [args] if isinstance(args, str | os.PathLike) else args
        is_plain = isinstance(words, list | tuple) and words and not (options.get("shell") or options.get("executable"))
        if is_plain and (program := _python_program(os.fsdecode(words[0]))):
            args = [sys.executable, *program, *words[1:]]
        start(self, args, *more, **options)

    subprocess.Popen.__init__ = with_interpreter


def _python_program(name: str) -> "list[str] | None":
    """The interpreter's arguments for a wheel's script or console script."""
    import shutil

    if path := shutil.which(name):
        try:
            with open(path, "rb") as file:
                return [path] if file.read(8) == b"#!python" else None
        except OSError:
            return None
    from importlib.metadata import entry_points

    for entry in entry_points(group="console_scripts", name=name):
        target = f"pkgutil.resolve_name('{entry.module}:{entry.attr}')"
        return ["-P", "-c", f"import pkgutil, sys; sys.argv[0] = {name!r}; sys.exit({target}())"]
    return None


def _no_manager(*_: object, **__: object) -> "NoReturn":
    cause = "a manager listens on a socket, which the sandbox has none of; use a pool's results, Queue or Value"
    raise OSError(errno.EPERM, cause)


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
