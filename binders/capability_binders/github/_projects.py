"""The packages that a commit declares, read from their manifests. setup.py is parsed, never run."""

import ast
import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name

from capability._artifacts.git import Snapshot
from capability.protocol import limits
from capability_binders.github._layout import below, joined, line_of, role_of
from capability_binders.github._references import VERSION
from capability_binders.pypi._mining.parsing import last_name, parse, strings

_MANIFESTS = 300
# A name becomes a reference, so it must be nothing that a binder would take for a path or an address.
_NAMES = {
    "pypi": re.compile(r"(?!.*\.(whl|zip|gz)$)[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", re.ASCII),
    "npm": re.compile(r"(?!.*\.(tgz|tar|gz)$)(@\w[\w.-]*/)?\w[\w.-]*", re.ASCII),
}
_REQUIREMENT = re.compile(r"[\w.-]+\s*([\[(<>=!~;].*)?")
_VERSION_FILE = re.compile(r"\w+/(__init__|__about__|_*version_*)\.py")
_VERSION_LINE = re.compile(rf"""^__version__(?:: *str)? *= *["']({VERSION.pattern})["']""", re.MULTILINE)
_VERSION_FILES = 10
_FOLDER_KEYS = ("where", "from", "package-dir", "package_dir", "python-source", "module-root", "sources")


@dataclass(frozen=True)
class Script:
    """A command that installing the package would add."""

    name: str
    target: str
    file: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Project:
    """A package as the repository describes it. `roots` are the folders that its published paths are relative to."""

    scheme: str
    name: str
    version: str | None
    file: str
    roots: tuple[str, ...]
    scripts: tuple[Script, ...]
    private: bool = False
    requirements: frozenset[str] = frozenset()
    manifest: dict[str, Any] = field(default_factory=dict)  # package.json

    @property
    def package(self) -> str:
        """Its reference, with no version."""
        return f"{self.scheme}:{self.name}"


def projects_of(snapshot: Snapshot) -> list[Project]:
    """Every named package, outermost first. A manifest that can't be read declares nothing."""
    small = (path for path, entry in snapshot.files.items() if entry.size <= limits.SOURCE_FILE_BYTES)
    paths = sorted((path for path in small if role_of(path) == "manifest"), key=lambda path: (path.count("/"), path))
    texts = {path: data.decode("utf-8-sig", errors="replace") for path, data in snapshot.read(paths[:_MANIFESTS])}
    found = []
    for folder in dict.fromkeys(posixpath.dirname(path) for path in paths if path in texts):
        own = {name: text for path, text in texts.items() if (name := below(path, folder))}
        found += [_python(folder, own), _javascript(folder, own)]
    return [project for project in found if project]


def declared_version(snapshot: Snapshot, project: Project) -> str | None:
    """The version in its manifest, or else the `__version__` from which a Python build would take it."""
    if project.version or project.scheme != "pypi":
        return project.version
    small = [path for path, entry in snapshot.files.items() if entry.size <= limits.SOURCE_FILE_BYTES]
    module = f"{project.name.replace('-', '_')}.py"
    names = {path: below(path, root) or "" for root in reversed(project.roots) for path in small if below(path, root)}
    paths = [path for path, name in names.items() if name == module or _VERSION_FILE.fullmatch(name)]
    texts = dict(snapshot.read([path for path in paths if role_of(path) == "source"][:_VERSION_FILES]))
    found = (_VERSION_LINE.search(texts[path].decode(errors="replace")) for path in sorted(texts))
    return next((match[1] for match in found if match), None)


def read_package_json(text: str | bytes) -> dict[str, Any]:
    """Its fields; none if it is not a JSON object."""
    with suppress(ValueError, RecursionError):
        return _table(json.loads(text))
    return {}


def requirement_name(requirement: str) -> str:
    """The normalized name with which a requirement starts."""
    return canonicalize_name(name[1]) if (name := re.match(r"\s*([A-Za-z0-9][\w.-]*)", requirement)) else ""


def _javascript(folder: str, texts: dict[str, str]) -> Project | None:
    manifest, file = read_package_json(text := texts.get("package.json", "")), joined(folder, "package.json")
    if not (name := _matching(_NAMES["npm"], manifest.get("name"))):
        return None
    start, bins = line_of(text, r'"bin"\s*:'), manifest.get("bin")
    named = {name.rpartition("/")[2]: bins} if isinstance(bins, str) else _table(bins)
    scripts = [
        Script(key, target, file, start if isinstance(bins, str) else line_of(text, re.escape(f'"{key}"'), start))
        for key, target in named.items()
        if isinstance(target, str)
    ]
    return Project(
        scheme="npm",
        name=name,
        version=_matching(VERSION, manifest.get("version")),
        file=file,
        roots=(folder,),
        scripts=tuple(scripts),
        private=manifest.get("private") is True,
        manifest=manifest,
    )


def _python(folder: str, texts: dict[str, str]) -> Project | None:
    readers = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "setup.py": _setup_py}
    said = {file: read(texts[file]) for file, read in readers.items() if file in texts}
    file = next((file for file, facts in said.items() if _matching(_NAMES["pypi"], facts.get("name"))), None)
    if not file:
        return None
    listed = [line for name, text in texts.items() if name.startswith("requirements") for line in text.splitlines()]
    requirements = [*listed, *(line for facts in said.values() for line in facts.get("requirements", ()))]
    folders = [*(name for facts in said.values() for name in facts.get("folders", ())), "src", "lib", ""]
    scripts = [
        Script(name, target, joined(folder, source), line_of(texts[source], re.escape(target)))
        for source, facts in said.items()
        for name, target in facts.get("scripts", {}).items()
        if isinstance(target, str)
    ]
    return Project(
        scheme="pypi",
        name=canonicalize_name(said[file]["name"]),
        version=next(filter(None, (_matching(VERSION, facts.get("version")) for facts in said.values())), None),
        file=joined(folder, file),
        roots=tuple(dict.fromkeys(joined(folder, name) for name in folders if ".." not in name and name[:1] != "/")),
        scripts=tuple(scripts),
        requirements=frozenset(map(requirement_name, requirements)),
    )


def _pyproject(text: str) -> dict[str, Any]:
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}
    tools = _table(document.get("tool"))
    poetry = _table(tools.get("poetry"))
    project = poetry | _table(document.get("project"))
    builders = [tools.get(name) for name in ("setuptools", "poetry", "hatch", "maturin", "uv", "pdm")]
    wheels = [name for packages in _under(tools.get("hatch"), ("packages",)) for name in _texts(packages)]
    needs = [
        project.get("dependencies"),
        project.get("optional-dependencies"),
        list(_table(poetry.get("dependencies"))),
    ]
    return {
        "name": project.get("name"),
        "version": project.get("version"),
        "scripts": _table(project.get("scripts")) | _table(project.get("gui-scripts")),
        "requirements": list(_texts(needs)),
        "folders": [*_texts(list(_under(builders, _FOLDER_KEYS))), *map(posixpath.dirname, wheels)],
    }


def _setup_cfg(text: str) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}

    def value(section: str, key: str) -> str:
        return parser.get(section, key, fallback="")

    return {
        "name": value("metadata", "name"),
        "version": value("metadata", "version"),
        "scripts": _entry_points([value("options.entry_points", "console_scripts")]),
        "requirements": value("options", "install_requires").splitlines(),
        "folders": [
            *re.findall(r"(?m)^\s*=\s*(\S+)", value("options", "package_dir")),
            value("options.packages.find", "where"),
        ],
    }


def _setup_py(text: str) -> dict[str, Any]:
    if not (tree := parse(text)):
        return {}
    names = {last_name(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)}
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and last_name(node) == "setup"]
    given = {item.arg: item.value for call in calls for item in call.keywords}
    given = {key: names.get(node.id, node) if isinstance(node, ast.Name) else node for key, node in given.items()}
    return {
        **{key: node.value for key in ("name", "version") if isinstance(node := given.get(key), ast.Constant)},
        "scripts": _entry_points(strings(given["entry_points"]) if "entry_points" in given else []),
        # The list is often put together in steps, so any text with the form of a requirement counts.
        "requirements": [text for text in strings(tree) if _REQUIREMENT.fullmatch(text)],
        "folders": strings(given["package_dir"]) if "package_dir" in given else [],
    }


def _entry_points(texts: list[str]) -> dict[str, str]:
    return dict(re.findall(r"([\w.-]+)\s*=\s*([\w.]+:[\w.]+)", "\n".join(texts)))


def _matching(pattern: re.Pattern[str], value: Any) -> str | None:
    return value if isinstance(value, str) and pattern.fullmatch(value) else None


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _under(value: Any, keys: tuple[str, ...]) -> Iterator[Any]:
    """The values of some keys, at any depth."""
    for key, item in enumerate(value) if isinstance(value, list) else _table(value).items():
        yield from [item] if key in keys else _under(item, keys)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for item in value if isinstance(value, list) else _table(value).values():
        yield from _texts(item)
