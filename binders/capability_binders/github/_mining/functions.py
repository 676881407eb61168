"""Public functions, as the PyPI and npm miners see them."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from capability._plans import signature
from capability.protocol import Operation, checkpoint, summary
from capability_binders.github._layout import JAVASCRIPT, below, joined, role_of
from capability_binders.github._mining.reading import Found, Reading
from capability_binders.github._projects import Project
from capability_binders.npm._mining.operations import mine as mine_javascript
from capability_binders.pypi._mining.modules import Module, Modules
from capability_binders.pypi._mining.operations import mine as mine_python
from capability_binders.pypi._mining.surface import top_modules

_CALLABLE = ("function", "class", "static", "method")
_LOOSE_FILES = 300


def python_functions(reading: Reading, projects: Sequence[Project]) -> Iterator[Found]:
    """Each project's public API, and then the functions of files that are in no package."""
    owners: dict[str, str | None] = {"src": None, "": None}
    owners |= {root: project.package for project in projects if project.scheme == "pypi" for root in project.roots}
    roots = [root for root in owners if (reading.folder / root).is_dir()]
    covered: list[Path] = []
    for root in roots:
        modules = Modules([reading.folder / root])
        inner = [reading.folder / other for other in roots if below(other, root)]
        tops = [top for top in top_modules(modules.top) if _is_own(reading, top, inner)]
        covered += [path for top in tops for path in _paths(top)]
        yield from _found(mine_python(modules, tops), root, "python", owners[root])
    files = [path for path, _ in reading.of((".py",), "source", "example")]
    for path in [p for p in files if not any(map((reading.folder / p).is_relative_to, covered))][:_LOOSE_FILES]:
        folder, file = posixpath.dirname(path), reading.folder / path
        module = Module(file.stem)
        module.files["py"] = (file.parent, file)
        modules = Modules([file.parent])
        modules.top.children.setdefault(file.stem, module)  # a name such as make-icons.py is no module's
        yield from _found((o for o in mine_python(modules, [module]) if o.file == file.name), folder, "python", None)


def javascript_functions(reading: Reading, projects: Sequence[Project]) -> Iterator[Found]:
    """What each package exports; where its entry point is built and not committed, what its source files do."""
    loose = dict.fromkeys(path for path, _ in reading.of(JAVASCRIPT, "source", "example"))
    for project in sorted((p for p in projects if p.scheme == "npm"), key=lambda project: -len(project.roots[0])):
        root = project.roots[0]
        own = [name for path in loose if role_of(path) == "source" and (name := below(path, root))]
        starts = [name for name in own if name.rpartition(".")[0] in ("src/index", "source/index", "lib/index")]
        for entries in ([], starts, own[:_LOOSE_FILES]):
            operations = mine_javascript(reading.folder / root, project.name, entries)
            if found := list(_found(operations, root, "javascript", project.package)):
                break
        yield from found
        for name in own:
            del loose[joined(root, name)]
    for path in list(loose)[:_LOOSE_FILES]:
        yield from _found(mine_javascript(reading.folder, path.rpartition(".")[0], [path]), "", "javascript", None)


def _paths(module: Module) -> list[Path]:
    return [path for _, path in module.folders or module.files.values()]


def _is_own(reading: Reading, top: Module, inner_roots: list[Path]) -> bool:
    """Whether a module is importable code, and not a folder that merely holds tests or another root."""
    for path in _paths(top):
        name = path.relative_to(reading.folder).as_posix() + "/" * path.is_dir()
        overlaps = any(root.is_relative_to(path) or path.is_relative_to(root) for root in inner_roots)
        if role_of(name) != "source" or (overlaps and not (top.files and "." not in top.name)):
            return False
    return True


def _found(operations: Iterable[Operation], root: str, language: str, package: str | None) -> Iterator[Found]:
    checkpoint()
    for operation in operations:
        if operation.kind in _CALLABLE and operation.path and operation.file and operation.line:
            yield Found(
                kind="function",
                name=operation.symbol,
                file=joined(root, operation.file),
                line=operation.line,
                description=summary(operation.doc),
                language=language,
                package=package,
                symbol=operation.symbol,
                facts={"form": operation.kind, "inputSchema": signature(operation.parameters)[0]},
            )
