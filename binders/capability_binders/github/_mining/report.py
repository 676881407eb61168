"""All that mining one commit shows, as JSON data."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from capability._artifacts.git import Snapshot
from capability._ranking import Entry
from capability.protocol import Host, report, timestamp
from capability_binders.github._layout import line_of, role_of
from capability_binders.github._mining.commands import command_lines
from capability_binders.github._mining.functions import javascript_functions, python_functions
from capability_binders.github._mining.mentions import Mentions
from capability_binders.github._mining.reading import Found, Reading
from capability_binders.github._mining.routes import http_operations
from capability_binders.github._projects import Project, projects_of
from capability_binders.github._references import Wanted

_HAZARDS = 50
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")


def survey(
    host: Host, wanted: Wanted, snapshot: Snapshot, query: str | None, *, files: int, file_bytes: int
) -> dict[str, Any]:
    """Mine a commit. With a query the best match comes first; without, the order is the repository's."""
    report(f"Reading {wanted.name} at {snapshot.commit[:12]}")
    projects = projects_of(snapshot)
    with tempfile.TemporaryDirectory(prefix="capability-mining-") as folder:
        reading = Reading(snapshot, Path(folder).resolve(), files, file_bytes)
        found = [*python_functions(reading, projects), *javascript_functions(reading, projects)]
        found += [*command_lines(reading, projects), *http_operations(reading)]
    candidates = _candidates(found, Mentions(reading))
    return {
        "repository": {"name": wanted.name, "kind": wanted.kind, "ref": wanted.ref, "commit": snapshot.commit},
        "packageHints": [
            {"ecosystem": p.scheme, "name": p.name, "version": p.version, "file": p.file, "private": p.private}
            for p in projects
        ],
        "coverage": _coverage(snapshot, reading),
        "candidates": _ranked(host, query, candidates) if query else candidates,
        "hazards": [hazard for hazard, _ in zip(_hazards(snapshot, reading, projects), range(_HAZARDS), strict=False)],
        "unsupportedExtensions": [suffix for suffix, _ in reading.unsupported.most_common()],
        "notes": [*_notes(wanted, snapshot, reading), *filter(None, [host.ranking_note if query else None])],
        "generatedAt": timestamp(),
    }


def _candidates(found: Sequence[Found], mentions: Mentions) -> list[dict[str, Any]]:
    candidates: dict[str, dict[str, Any]] = {}
    for item in {(item.kind, item.name, item.file, item.line): item for item in found}.values():
        identifier = item.name if item.kind == "function" else f"{item.kind}:{item.name}"
        if identifier in candidates:
            identifier += f"@{item.file}:{item.line}"
        fields = {name: getattr(item, name) for name in ("kind", "name", "description", "file", "line")}
        fields |= {name: value for name in ("language", "package", "symbol") if (value := getattr(item, name))}
        evidence = mentions.evidence(item)
        candidates[identifier] = {"id": identifier, **fields, **item.facts, "executable": False, "evidence": evidence}
    return list(candidates.values())


def _ranked(host: Host, query: str, candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    entries = [
        Entry(item["name"], item["description"], " ".join(place.get("text", "") for place in item["evidence"]))
        for item in candidates
    ]
    hits = host.ranker.rank(query, entries, len(entries))
    return [candidates[hit.position] | {"score": round(hit.score, 4)} for hit in hits]


def _coverage(snapshot: Snapshot, reading: Reading) -> dict[str, Any]:
    skipped = {name: reading.skipped[name] for name in ("overLimit", "tooLarge", "unreadable", "foreign")}
    return {
        "files": len(snapshot.entries),
        "filesRead": len(reading.texts),
        "skipped": skipped | {"unsupported": reading.unsupported.total()},
        "treeTruncated": not snapshot.complete,
        "complete": snapshot.complete and not (skipped["overLimit"] or skipped["tooLarge"] or skipped["unreadable"]),
    }


def _notes(wanted: Wanted, snapshot: Snapshot, reading: Reading) -> Iterator[str]:
    if wanted.kind == "local":
        yield "The commit was read; changes that are not committed were not."
    if not snapshot.complete:
        yield "The tree was too large to list whole. A token allows more requests, and git lists all of it."
    if count := reading.skipped["overLimit"]:
        yield f"{count} files were over the limit and not read; see --max-files."
    if count := reading.skipped["tooLarge"]:
        yield f"{count} files were too large to read; see --max-file-bytes."


def _hazards(snapshot: Snapshot, reading: Reading, projects: Sequence[Project]) -> Iterator[dict[str, Any]]:
    """What would run or be followed if the repository were installed or checked out in the usual way."""
    for project in projects:
        scripts = project.manifest.get("scripts")
        for name in [name for name in _INSTALL_SCRIPTS if name in scripts] if isinstance(scripts, dict) else ():
            line = line_of(reading.texts.get(project.file, ""), rf'"{name}"\s*:')
            yield _hazard("install-script", project.file, line, f"Installing it with npm would run its {name} script.")
    for path, text in reading.texts.items():
        if path.rpartition("/")[2] == "setup.py" and role_of(path) == "manifest":
            yield _hazard("setup-script", path, 1, "Installing it from source would run this file.")
        elif path.endswith(".gitattributes") and re.search(r"\bfilter=", text):
            yield _hazard("filter", path, line_of(text, r"\bfilter="), "A checkout would run a filter on some files.")
    for path, entry in snapshot.entries.items():
        if entry.kind != "file":
            yield _hazard(entry.kind, path, None, f"This {entry.kind} was not followed.")


def _hazard(kind: str, file: str, line: int | None, message: str) -> dict[str, Any]:
    return {"kind": kind, "file": file, **({"line": line} if line else {}), "message": message}
