"""Reading a capability project. Its files are parsed, never imported, and no build back end runs."""

import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import Field

from capability._model import exchange, json_values
from capability._model.base import Model
from capability._model.errors import CapabilityError
from capability._model.exchange import Closed, Manifest
from capability._model.gap import Gap
from capability._model.policy import covers
from capability._providers.native import archive
from capability._providers.native.exports import Entry, Export
from capability._system import disk
from capability._system.yaml import parse_yaml
from capability._workflows.authoring import inspection

FILE = "pyproject.toml"
_INVALID = "INVALID_PACKAGE_DECLARATION"
_NOT_CODE = ("tests", "test", "docs", "build", "dist", "setup.py", "conftest.py", "noxfile.py")


class _Declared(Entry):
    manifest: str


class _Declaration(Closed):
    spec_version: Literal["0.1"]
    exports: dict[str, _Declared] = Field(min_length=1)
    gap: str | None = None


class _Metadata(Model):
    name: str = Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9._-]{0,150}[A-Za-z0-9])?$")
    version: str = Field(pattern=r"^[0-9][0-9A-Za-z.!+-]{0,60}$")
    requires_python: str = Field(default="", alias="requires-python")
    dependencies: tuple[str, ...] = ()
    urls: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """A project as it was at one moment: `files` holds all that will ever run or be packed."""

    folder: Path
    name: str
    version: str
    requires_python: str
    dependencies: tuple[str, ...]
    repository: str | None
    root: str  # the folder to import from: `src` or `.`
    exports: tuple[Export, ...]
    gap: Gap | None
    files: archive.Files
    declared: tuple[str, ...]  # the files that describe it: its own, its manifests, and last its gap

    def export(self, id: str | None) -> Export:
        """The capability with an id, or the only one. Raises NOT_FOUND."""
        found = [export for export in self.exports if id in (None, export.manifest.id)]
        if len(found) == 1:
            return found[0]
        cause = f"{self.name} has several capabilities." if found else f"{self.name} has no capability {id!r}."
        raise CapabilityError("NOT_FOUND", cause, f"Name one of {', '.join(e.manifest.id for e in self.exports)}.")

    def module_file(self, target: str) -> str | None:
        """The name in `files` of the module in `module:name`."""
        stem = PurePosixPath(self.root, *target.partition(":")[0].split("."))
        return next((name for name in (f"{stem}/__init__.py", f"{stem}.py") if name in self.files), None)

    def source(self, export: Export) -> bytes:
        """The module that holds a capability's function."""
        return self.files[str(self.module_file(export.entry.module))]

    def excess(self, export: Export) -> list[str]:
        """The declared effects that are above the ceiling of the project's gap."""
        gap, effects = self.gap, export.manifest.effects or ()
        return [effect for effect in effects if not covers(gap.required.effects_ceiling, effect)] if gap else []


def read_project(path: Path) -> Project:
    """The project of a folder or a `pyproject.toml`. Raises INVALID_PACKAGE_DECLARATION or INVALID_MANIFEST."""
    path = path.expanduser()
    folder = (path.parent if path.name == FILE else path).resolve()
    if not (folder / FILE).is_file():
        cause = f"{path} has no {FILE}." if folder.exists() else f"{path} does not exist."
        raise CapabilityError(_INVALID, cause, "Name a project's folder, or start one with `cap create`.")
    metadata, declaration = _declaration(folder / FILE)
    root = "src" if (folder / "src").is_dir() else "."
    named = [FILE, *(declared.manifest for declared in declaration.exports.values()), *filter(None, [declaration.gap])]
    code = _code(folder / root, declaration) if root == "." else archive.walk(folder / root)
    files = archive.read_files(folder, chain((_inside(folder, name) for name in named), code))

    def document(name: str) -> Any:
        data = files[PurePosixPath(name).as_posix()]
        return parse_yaml(data, name) if name.endswith((".yaml", ".yml")) else json_values.parse(data, name)

    project = Project(
        folder=folder,
        name=canonicalize_name(metadata.name),
        version=metadata.version,
        requires_python=metadata.requires_python,
        dependencies=metadata.dependencies,
        repository=next((url for key, url in metadata.urls.items() if key.lower() in ("repository", "source")), None),
        root=root,
        exports=tuple(_export(id, one, document(one.manifest)) for id, one in declaration.exports.items()),
        gap=exchange.load(Gap, document(declaration.gap), declaration.gap) if declaration.gap else None,
        files=files,
        declared=tuple(PurePosixPath(name).as_posix() for name in named),
    )
    _check_modules(project)
    exports = (
        export.replace(parameters=inspection.parameter_order(project.source(export), export))
        for export in project.exports
    )
    return replace(project, exports=tuple(exports))


def _declaration(path: Path) -> tuple[_Metadata, _Declaration]:
    try:
        data = tomllib.loads(disk.read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise CapabilityError(_INVALID, f"{path} is not valid TOML: {error}.") from None
    if not isinstance(data.get("tool"), dict) or "capability" not in data["tool"]:
        raise CapabilityError(_INVALID, f"{path} has no [tool.capability] table.", "`cap create` writes a sample.")
    dynamic = data["project"].get("dynamic") if isinstance(data.get("project"), dict) else None
    if computed := [key for key in ("version", "dependencies") if isinstance(dynamic, list) and key in dynamic]:
        cause = f"{path} leaves {computed[0]} to its build back end, which is never run."
        raise CapabilityError(_INVALID, cause, "State it in [project].")
    metadata = exchange.load(_Metadata, data.get("project", {}), f"[project] in {path}", _INVALID)
    try:
        SpecifierSet(metadata.requires_python)
        if addressed := [r.name for r in map(Requirement, metadata.dependencies) if r.url]:
            cause = f"{path} takes the dependency {addressed[0]} from an address."
            raise CapabilityError(_INVALID, cause, "Depend on a release in a package index.")
    except (InvalidRequirement, InvalidSpecifier) as error:
        raise CapabilityError(_INVALID, f"{path} has an invalid requirement: {' '.join(str(error).split())}") from None
    return metadata, exchange.load(_Declaration, data["tool"]["capability"], f"[tool.capability] in {path}", _INVALID)


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if "\0" in name or ".." in path.parts or not path.resolve().is_relative_to(folder) or Path(name).is_absolute():
        raise CapabilityError(_INVALID, f"{name!r} is outside the project.", "Name a file relative to its folder.")
    return path


def _code(folder: Path, declaration: _Declaration) -> Iterator[Path]:
    """Without `src`, the top-level modules and packages: not every folder that happens to lie beside them."""
    named = {t.partition(":")[0].split(".")[0] for d in declaration.exports.values() for t in d.functions().values()}
    for path in sorted(folder.iterdir()):
        is_code = path.suffix == ".py" or (path / "__init__.py").is_file()
        if path.name.removesuffix(".py") in named or (is_code and path.name not in _NOT_CODE):
            yield from archive.walk(path)


def _export(id: str, declared: _Declared, data: Any) -> Export:
    manifest = exchange.load(Manifest, data, declared.manifest, "INVALID_MANIFEST")
    if manifest.id != id:
        raise CapabilityError(_INVALID, f"{FILE} exports {id}, but {declared.manifest} has the id {manifest.id}.")
    module = declared.module if ":" in declared.module else f"{declared.module}:run"
    hooks = {
        role: target if ":" in target else f"{module.partition(':')[0]}:{target}"
        for role, target in (("verify", declared.verify), ("rollback", declared.rollback))
        if target
    }
    export = Export(manifest=manifest, entry=Entry(module=module, **hooks))
    _ = export.terms
    return export


def _check_modules(project: Project) -> None:
    for target in (target for export in project.exports for target in export.entry.functions().values()):
        module, _, name = target.partition(":")
        if not all(part.isidentifier() for part in (*module.split("."), name)):
            raise CapabilityError(_INVALID, f"{target!r} does not name a function.", "Write package.module:function.")
        if not project.module_file(target):
            raise CapabilityError(_INVALID, f"The module {module} is not in {project.folder / project.root}.")
        if module.split(".")[0] in sys.stdlib_module_names:
            raise CapabilityError(_INVALID, f"The standard library would hide the module {module}.", "Rename it.")
