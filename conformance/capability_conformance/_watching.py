"""Seeing what a source does in this process, through Python's audit events (PEP 578).

This catches mistakes. A source is trusted code, and one that set out to deceive could get past it.
"""

import inspect
import os
import re
import shlex
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from capability import _host

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|npx|deno|bun|ruby|perl|php|(ba|da|z)?sh")
_INSTALL_HOOKS = re.compile(r"\bnpm\b.* (install|ci|i|run|rebuild|exec)\b|\bpip[\d.]*\b.* (install|wheel|download)\b")
_HOOKS_OFF = re.compile(r"--ignore-scripts|--only-binary|--no-build\b")
_CORE = Path(_host.__file__).parent
_SANDBOX = str(_CORE / "_sandbox")
_WRITING = os.O_WRONLY | os.O_RDWR

_watchers: list["Watcher"] = []


class Watcher:
    """`ran` lists foreign code that was run, and `effects` what was done outside any sandbox."""

    def __init__(self, source: object, names: Sequence[str], scratch: Sequence[Path]) -> None:
        self.ran: list[str] = []
        self.effects: set[str] = set()
        self._own = [path for kind in type(source).__mro__[:-1] for path in _code_of(kind)]
        self._names = {name.lower().replace("-", "_") for name in names}
        self._scratch = scratch

    def see(self, event: str, arguments: tuple[Any, ...], callers: list[str]) -> None:
        """Judge one event, given the files of the stack, innermost first."""
        if event == "capability.launch":
            foreign = [mount for mount in arguments[0] if not _within(mount, [_CORE, *self._own])]
            self.ran += [f"it started {foreign[0]} in the sandbox"] if foreign else []
        elif any(caller.startswith(_SANDBOX) for caller in callers):
            return
        elif event == "exec":
            self._executed(getattr(arguments[0], "co_filename", ""), callers)
        elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
            self.effects.add("process.spawn")
            self._spawned(arguments[0 if event == "os.system" else 1])
        elif event == "socket.connect":
            self.effects.add("network.connect")
        elif event == "open" and arguments[2] & _WRITING and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0])
            if not _within(path, [*self._scratch, Path("/dev")]) and "__pycache__" not in path:
                self.effects.add("filesystem.write")

    def _executed(self, file: str, callers: list[str]) -> None:
        outer = next((caller for caller in callers if not re.search(r"<frozen |/importlib/", caller)), "")
        if callers and _within(callers[0], self._own) and not _within(file, self._own):
            self.ran.append(f"it passed {file} to exec or eval")
        elif file.startswith("<") or _within(file, [_CORE, *self._own]):
            return
        elif not _within(file, _libraries()):
            self.ran.append(f"it ran {file}")
        elif self._names & {Path(file).stem.lower(), Path(file).parent.name.lower()}:
            by_name = any(caller.endswith("importlib/__init__.py") for caller in callers)  # unlike its own imports
            self.ran += [f"it imported {file}"] if by_name and _within(outer, self._own) else []

    def _spawned(self, command: Any) -> None:
        words = [
            os.fsdecode(word)
            for word in (os.fsdecode(command).split() if isinstance(command, str | bytes) else command)
        ]
        program, line = Path(words[0]), shlex.join(words)
        is_installed = str(program.parent) in (".", sysconfig.get_path("scripts"), *os.get_exec_path())
        is_own = any(_within(word, self._own) for word in words[:3] if "/" in word) or words[1:] == ["--version"]
        if _INSTALL_HOOKS.search(line):
            self.ran += [] if _HOOKS_OFF.search(line) else [f"it let {program.name} run install scripts"]
        elif not is_own and (_INTERPRETER.fullmatch(program.name) or not is_installed):
            self.ran.append(f"it started {line[:200]}")


@contextmanager
def watching(source: object, names: Sequence[str], scratch: Sequence[Path]) -> Iterator[Watcher]:
    """Watch every thread during the block. `names` are what is being bound; writing in `scratch` is no effect."""
    _listen()
    _watchers.append(watcher := Watcher(source, names, scratch))
    try:
        yield watcher
    finally:
        _watchers.remove(watcher)


@cache
def _listen() -> None:
    events = {
        "exec",
        "open",
        "subprocess.Popen",
        "os.exec",
        "os.posix_spawn",
        "os.system",
        "socket.connect",
        "capability.launch",
    }

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event in events:
            frame, callers = inspect.currentframe(), []
            while frame := frame and frame.f_back:
                callers.append(frame.f_code.co_filename)
            for watcher in _watchers:
                watcher.see(event, arguments, callers)

    _libraries()
    sys.addaudithook(hook)  # a hook can't be removed, so there is one, which is idle without a watcher


@cache
def _libraries() -> list[Path]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    return [Path(folder) for folder in (*folders, *site.getsitepackages(), site.getusersitepackages())]


def _code_of(kind: type) -> list[Path]:
    """The top-level package or module that a class belongs to."""
    top = sys.modules.get(kind.__module__.partition(".")[0])
    places = getattr(top, "__path__", None) or [getattr(top, "__file__", None)]
    return [] if kind.__module__.partition(".")[0] in sys.stdlib_module_names else [Path(p) for p in places if p]


def _within(path: str | Path, folders: Sequence[Path]) -> bool:
    return not str(path).startswith("<") and any(map(Path(path).absolute().is_relative_to, folders))
