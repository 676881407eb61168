"""Files through which a call could decide what runs later, so that no rule lets it touch them unasked."""

import os
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from capability._model.need import Need

_SETUP = (
    *("uv.toml", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pip.conf", "pip.ini", "pyvenv.cfg"),
    *("requirements*.txt", "constraints*.txt", "pipfile", "pylock*.toml", "*.lock", "*-lock.json", "*-lock.yaml"),
    *("package.json", "deno.json", "cargo.toml", "go.mod", "gemfile", "pom.xml", "mise.toml", "authorized_keys"),
    *("*makefile", "justfile", "rakefile", "taskfile.y*ml", "*dockerfile*", "*compose*.y*ml", "crontab"),
    *("*mcp*.json", "*_config.json", "config.toml", "settings.json", "capability.*", "*.env"),
    *("skill.md", "agents.md", "claude.md", "gemini.md", "*.code-workspace"),
)
_CODE = (
    *(".py", ".pyc", ".pth", ".js", ".cjs", ".mjs", ".ts", ".sh", ".bash", ".zsh", ".fish", ".rb", ".pl", ".php"),
    *(".so", ".node", ".whl", ".mk", ".gradle", ".ps1", ".bat", ".cmd", ".desktop", ".service", ".plist"),
)
_CODE_FOLDERS = frozenset({"node_modules", "site-packages", "bin"})


def warnings(need: Need, folders: Sequence[Path] | None, configured: Collection[Path]) -> list[str]:
    """Why a person must see this very call, whatever the policy allows.

    `folders` are those that the owner opened to the caller; `configured` is what the providers' entries refer to.
    """
    read = need.files if folders is not None else ()
    found = [f"It reads {path}, which is hidden." for path in read if _is_hidden(_below(Path(path), folders))]
    if need.out and _configures(Path(need.out), folders, configured):
        found.append(f"It writes {need.out}, which can configure a tool or start code.")
    return found


def _configures(path: Path, folders: Sequence[Path] | None, configured: Collection[Path]) -> bool:
    name, parts = path.name.lower(), _below(path, folders)
    return (
        _is_hidden(parts)
        or not _CODE_FOLDERS.isdisjoint(parts[:-1])
        or name.endswith(_CODE)
        or any(fnmatchcase(name, pattern) for pattern in _SETUP)
        or any(path.is_relative_to(one) for one in configured)
        or (path.is_file() and os.access(path, os.X_OK))
    )


def _is_hidden(parts: Sequence[str]) -> bool:
    return any(part.startswith(".") for part in parts)


def _below(path: Path, folders: Sequence[Path] | None) -> Sequence[str]:
    """The part of a path that the caller chose: an allowed folder may itself lie in a hidden one."""
    roots = [folder.resolve() for folder in folders or [Path.cwd()]]
    return min(
        (path.relative_to(root).parts for root in roots if path.is_relative_to(root)), key=len, default=path.parts
    )
