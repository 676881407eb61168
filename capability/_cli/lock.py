"""`cap lock` and `cap sync`."""

from functools import partial
from typing import Any

import click

from capability._cli.options import approve_option, index_option, session_options
from capability._cli.render import finish, judge, table
from capability._cli.running import asking, open_session
from capability._model.lock import Entry
from capability._model.resolution import Resolution
from capability._session.session import Session
from capability._store.lock_file import find_lock
from capability._workflows.lock import reports, upgrading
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
@index_option
@approve_option
@session_options
def lock(check: bool, named: str | None, approve: bool, **flags: Any) -> None:
    """Write the needs that were met in this project to capability.lock.json.

    Entries already there stay as they are, unless a script that you have since written or changed meets their need.
    """
    path = find_lock(named, to_change=not check)
    if check and any(flags[name] for name in ("upgrade", "platforms", "remove")):
        raise click.UsageError("--check changes nothing, so it can't go with --upgrade, --platform or --remove.")
    indexes = flags.pop("indexes")
    with open_session(indexes=indexes if flags["upgrade"] else ()) as session:
        projects = reports.projects(path, named=bool(named))
        if check:
            report = reports.check(session, path, projects)
        else:
            upgrade = partial(_upgraded, session, approve) if flags.pop("upgrade") else None
            report = reports.update(session, path, projects, upgrade=upgrade, **flags)
    _show(report, "checked in" if check else "locked in")


def _upgraded(session: Session, approved: bool, entry: Entry) -> tuple[Entry, Finding]:
    moved = asking(session, lambda: upgrading.upgraded(session, entry, approved=approved))
    if isinstance(moved, Resolution):
        finish(moved)
    return moved


@click.command()
@lock_option
@index_option
@session_options
def sync(named: str | None, indexes: tuple[str, ...]) -> None:
    """Fetch and verify everything in the lock, so that it runs offline. Nothing runs."""
    path = find_lock(named)
    with open_session(indexes=indexes) as session:
        report = reports.sync(session, path)
    _show(report, "ready from")


def _show(report: dict[str, Any], verb: str) -> None:
    def readable() -> None:
        if report["findings"]:
            table(("", "need", ""), [(one["kind"], one["intent"], one["message"]) for one in report["findings"]])
        needs, ending = report["needs"], "" if report["ok"] else "; it has drifted"
        click.echo(f"{needs} need{'s' * (needs != 1)} {verb} {report['lock']}{ending}.")

    judge(report["ok"], report, readable)
