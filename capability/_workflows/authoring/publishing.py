"""Describing a project for a static index."""

import os
import zipfile
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from capability._model import exchange, json_values
from capability._model.errors import CapabilityError
from capability._model.exchange import Index, IndexPackage, Listed
from capability._model.gap import GapEvidence
from capability._model.text import timestamp
from capability._providers.native import archive
from capability._system import credential_files, disk
from capability._workflows.authoring import readiness
from capability._workflows.authoring.ignoring import ignored
from capability._workflows.authoring.project import FILE, Project


def publishable(project: Project, private: Container[Path]) -> tuple[Project, dict[str, str]]:
    """The project without what is only its owner's, and why each such file is left out. Raises NOT_READY."""
    left_out = dict.fromkeys(sorted(ignored(project.folder, project.files)), "git ignores it")
    for name, data in project.files.items():
        is_found = name not in project.declared and credential_files.holds_credentials(name, data)
        if is_found or project.folder / name in private:
            left_out[name] = credential_files.REASON
    modules = [project.module_file(target) for one in project.exports for target in one.entry.functions().values()]
    if needed := next((name for name in (*project.declared, *modules) if name in left_out), None):
        cause = f"{needed} can't be published, because {left_out[needed]}, and the project can't do without it."
        raise CapabilityError("NOT_READY", cause, "Nothing was written.")
    files = {name: data for name, data in project.files.items() if name not in left_out}
    if project.gap:  # its evidence tells of the tools and folders of whoever searched
        bare = project.gap.replace(evidence=GapEvidence())
        files[project.declared[-1]] = (json_values.dumps(bare.document(), indent=2) + "\n").encode()
    return replace(project, files=files), left_out


def publish(project: Project, folder: Path, index: Path | None = None) -> tuple[IndexPackage, Path]:
    """Write the project's archive into a folder, and list it in an index file if one is named.

    The entry's `source` is relative to that index, or else to the folder. Raises NOT_READY, ALREADY_EXISTS or
    DUPLICATE_CAPABILITY.
    """
    for check in (check for export in project.exports for check in readiness.required_checks(project, export)):
        if check.status == "fail" and check.id != "implementation":
            raise CapabilityError("NOT_READY", check.message, "See `cap readiness`.")
    data, path = archive.pack(project.files), folder / f"{project.name}-{project.version}.zip"
    listed = [
        Listed(
            manifest=export.manifest,
            module=export.entry.module,
            integrity=archive.integrity_of(project.files[str(project.module_file(export.entry.module))]),
        )
        for export in project.exports
    ]
    package = IndexPackage(
        name=project.name,
        version=project.version,
        source=quote(os.path.relpath(path, index.parent if index else folder)),
        repository=project.repository,
        integrity=archive.integrity_of(data),
        capabilities=tuple(listed),
    )
    extended = _extended(index, package) if index else None
    if path.exists() and not _is_ours(path):
        raise CapabilityError("ALREADY_EXISTS", f"{path} is another file than a project's archive.", "Move it away.")
    disk.write_bytes(path, data)
    if index and extended:
        disk.write_document(index, extended.document())
    return package, path


def _is_ours(path: Path) -> bool:
    """Whether a file was packed from a project, and so can be packed again."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as packed:
        return FILE in packed.namelist() and all(
            one.date_time == zipfile.ZipInfo().date_time for one in packed.filelist
        )
    return False


def _extended(path: Path, package: IndexPackage) -> Index:
    index = Index(index_version="0.1", generated_at=timestamp(), packages=())
    if path.exists():
        index = exchange.load(Index, disk.read_document(path), str(path), "INVALID_INDEX")
    same = [one for one in index.packages if (one.name, one.version) == (package.name, package.version)]
    if any(one.integrity != package.integrity for one in same):
        cause = f"{path} already lists {package.name} {package.version} with other bytes."
        raise CapabilityError("DUPLICATE_CAPABILITY", cause, "Raise the project's version.")
    return index.replace(
        generated_at=timestamp(), packages=(*(one for one in index.packages if one not in same), package)
    )
