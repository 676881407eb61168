"""`cap lock` and `cap sync`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from capability._cli.common import approve_option, asking, emit, finish, open_session, session_options, table
from capability._model.errors import CapabilityError
from capability._model.lock import Entry, wording
from capability._model.resolution import Resolution
from capability._session.session import Session
from capability._store.lock_file import find_lock, is_project, read_lock, sole_editor, write_lock
from capability._workflows.lock import upgrading, upkeep
from capability._workflows.lock.upkeep import Finding

lock_option = click.option(
    "--lock", "named", metavar="FILE", help="The lock file, if not the nearest capability.lock.json."
)


@click.command()
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if anything has drifted from the lock.")
@click.option("--upgrade", is_flag=True, help="Move to newer releases where the examples still pass.")
@click.option(
    "--platform", "platforms", multiple=True, metavar="NAME", help="Also lock for this, as in python3.12-aarch64."
)
@click.option("--remove", multiple=True, metavar="INTENT", help="Take a need out of the lock.")
@click.option(
    "--all", "everywhere", is_flag=True, help="Take needs that were met in any folder, not only this project."
)
@lock_option
@approve_option
@session_options
def lock(check: bool, named: str | None, **flags: Any) -> None:
    """Write the needs that were met in this project to capability.lock.json. Entries already there stay as they are."""
    path = find_lock(named, to_change=not check)
    folder, here = path.parent.resolve(), Path.cwd()
    # A lock that is named in a folder above, such as the home folder, does not make all that lies below one project.
    projects = [here] if named and folder in here.parents and not is_project(folder) else [folder, here]
    if check and any(flags[name] for name in ("upgrade", "platforms", "remove")):
        raise click.UsageError("--check changes nothing, so it can't go with --upgrade, --platform or --remove.")
    with open_session() as session:
        if check:
            entries = read_lock(path)
            findings = [Finding(e.intent, "drift", message) for e in entries for message in upkeep.drift(session, e)]
            unlocked = upkeep.unlocked(session, entries, projects)
            findings += [Finding(e.intent, "notice", "It was met here, but is not in the lock.") for e in unlocked]
        else:
            with sole_editor(path):
                entries, findings = _updated(session, path, projects, flags)
                write_lock(path, entries)
        findings += [notice for entry in entries for notice in upkeep.notices(session, entry)]
    _report(path, entries, findings, "checked in" if check else "locked in")


def _updated(
    session: Session, path: Path, projects: list[Path], flags: dict[str, Any]
) -> tuple[list[Entry], list[Finding]]:
    entries, findings = read_lock(path) if path.exists() or flags["upgrade"] else [], []
    if flags["upgrade"]:
        moves = [_upgraded(session, entry, flags["approve"]) for entry in entries]
        entries, findings = [entry for entry, _ in moves], [finding for _, finding in moves]
    met = upkeep.unlocked(session, entries, None if flags["everywhere"] else projects)
    if not (added := [upkeep.relabelled(session, entry) for entry in met]) and not path.exists():
        remedy = "Run `cap need` here first, or take the needs of every folder with --all."
        raise CapabilityError("NO_LOCK", "No need has been met in this project, so there is nothing to lock.", remedy)
    findings += [Finding(e.intent, "added", " |> ".join(b.binding().call for b in e.bindings)) for e in added]
    entries += added
    for intent in flags["remove"]:
        entries = upkeep.without(session, entries, intent, projects)
        findings = [f for f in findings if wording(f.intent) != wording(intent)] + [Finding(intent, "removed", "")]
    return upkeep.for_platforms(session, entries, flags["platforms"]), findings


def _upgraded(session: Session, entry: Entry, approved: bool) -> tuple[Entry, Finding]:
    moved = asking(session, lambda: upgrading.upgraded(session, entry, approved=approved))
    if isinstance(moved, Resolution):
        finish(moved)
    return moved


@click.command()
@lock_option
@session_options
def sync(named: str | None) -> None:
    """Fetch and verify everything in the lock, so that it runs offline. Nothing runs."""
    path = find_lock(named)
    entries = read_lock(path)
    with open_session() as session:
        findings = [Finding(e.intent, "fetched", b.locator) for e in entries for b in upkeep.fetch(session, e)]
        findings += [notice for entry in entries for notice in upkeep.notices(session, entry)]
    _report(path, entries, findings, "ready from")


def _report(path: Path, entries: list[Entry], findings: list[Finding], verb: str) -> None:
    ok = not any(finding.kind == "drift" for finding in findings)

    def readable() -> None:
        if findings:
            table(("", "need", ""), [(finding.kind, finding.intent, finding.message) for finding in findings])
        click.echo(f"{len(entries)} need{'s' * (len(entries) != 1)} {verb} {path}{'' if ok else '; it has drifted'}.")

    emit({"ok": ok, "lock": str(path), "needs": len(entries), "findings": list(map(asdict, findings))}, readable)
    click.get_current_context().exit(0 if ok else 1)
