"""The commands that build, check, publish and install native capabilities."""

from pathlib import Path
from typing import Any

import click

from capability._cli.options import approve_option, index_option, json_option, read_value, session_options, together
from capability._cli.outputs import out_option
from capability._cli.render import emit, field, finish, headline, judge, showing_progress, table
from capability._cli.running import asking, chosen_options, open_host, open_session
from capability._model.resolution import Resolution
from capability._model.text import clip, inert
from capability._providers.native.indexes import probe as probe_site
from capability._store.context_registry import context_files
from capability._system import disk
from capability._workflows import installing
from capability._workflows.authoring import evaluation, publishing, scaffold
from capability._workflows.authoring.novelty import compare
from capability._workflows.authoring.project import read_project
from capability._workflows.authoring.readiness import assess
from capability._workflows.rollback import roll_back

_PATH = click.Path(path_type=Path)
_project_argument = click.argument("project", type=_PATH, default=".")


scaffold_options = together(
    click.option("--name", help="The project's name."),
    click.option("--id", metavar="ID", help="The capability's id, like text/reverse."),
    click.option("--repo", "repository", metavar="URL", help="The project's repository."),
    click.option(
        "--force", is_flag=True, help="Write into a folder that has files, keeping a copy of each that is replaced."
    ),
    json_option,
)


def show_scaffold(made: dict[str, Any]) -> None:
    """Print what was written, and what to do with it."""

    def readable() -> None:
        click.secho(inert(f"Started {made.get('capabilityId') or made['files'][0]} in {made['directory']}"), bold=True)
        if "replaced" in made:
            click.echo(inert(f"The files that it replaced are kept in {made['replaced']}"))
        for number, step in enumerate(made["next"], 1):
            click.echo(f"  {number}. {inert(step, one_line=True)}")

    emit(made, readable)


@click.command()
@click.argument("directory", type=_PATH)
@click.option("--description", help="What it does; needs are matched against this.")
@scaffold_options
def create(directory: Path, **choices: Any) -> None:
    """Start a native capability."""
    show_scaffold(scaffold.scaffold(directory, scaffold.Choices(**choices)))


@click.command()
@_project_argument
@session_options
def readiness(project: Path) -> None:
    """Check a capability project, and run its examples in the sandbox. Exits 1 unless it is ready."""
    with open_session() as session:
        verdict = assess(session, project)

    def readable() -> None:
        table(
            ("check", "status", ""), [(check["id"], check["status"], check["message"]) for check in verdict["checks"]]
        )
        headline(f"{'Ready' if verdict['ok'] else 'Not ready'} (score {verdict['score']})", good=verdict["ok"])

    judge(verdict["ok"], verdict, readable)


@click.command("eval")
@_project_argument
@click.argument("id", required=False)
@click.argument("cases", required=False)
@approve_option
@session_options
def eval_(project: Path, id: str | None, cases: str | None, approve: bool) -> None:
    """Run cases against a capability, with the effects that it declares. Exits 1 if any fails.

    CASES is a file or JSON text: [{"name", "input", "expected"}]. Without it, the manifest's examples are run.
    """
    found = read_project(project)
    if id and not cases and (id.startswith(("[", "{", "@")) or id == "-" or Path(id).is_file()):
        id, cases = None, id
    given = _cases(cases) if cases else None
    with open_session() as session:
        report = asking(session, lambda: evaluation.evaluate(session, found, id, given, approved=approve))
    if isinstance(report, Resolution):
        finish(report)

    def readable() -> None:
        rows = [
            (r["name"], "pass" if r["passed"] else "fail", r.get("error", {}).get("message")) for r in report["results"]
        ]
        table(("case", "status", ""), rows)
        headline(f"{report['passed']} of {report['total']} passed", good=not report["failed"])

    judge(not report["failed"], report, readable)


def _cases(text: str) -> list[evaluation.Case]:
    if text == "-" or text.lstrip().startswith(("[", "{")):
        return evaluation.read_cases(read_value(text, "The cases"), Path.cwd())
    path = Path(text.removeprefix("@")).expanduser().absolute()
    return evaluation.read_cases(disk.read_document(path), path.parent)


@click.command()
@click.argument("proposal", metavar="ID|MANIFEST|PROJECT")
@click.option(
    "--package", "projects", multiple=True, type=_PATH, help="Also compare with this project, or take ID from it."
)
@index_option
@session_options
def novelty(proposal: str, projects: tuple[Path, ...], indexes: tuple[str, ...]) -> None:
    """Compare a capability with the built-in, installed, configured and indexed ones."""
    with open_session(indexes=indexes) as session:
        verdict = compare(session, proposal, projects)

    def readable() -> None:
        table(("nearest", "similarity"), [(entry["id"], f"{entry['similarity']:.2f}") for entry in verdict["nearest"]])
        click.echo(inert(f"{verdict['classification']}: {verdict['recommendation']}"))

    emit(verdict, readable)


@click.command("registry-entry")
@_project_argument
@out_option("Write the entry to this file, and the archive beside it.")
@click.option("--add-to", "index", type=_PATH, help="List it in this index file, and put the archive beside that.")
@json_option
def registry_entry(project: Path, out: Path | None, index: Path | None) -> None:
    """Pack a project, into its dist folder unless told otherwise, and describe it for an index."""
    if out and index and out.resolve() == index.resolve():
        raise click.UsageError("--out would replace the index that --add-to names.")
    private = [file.resolve() for file in context_files(chosen_options().settings.home, private_only=True)]
    (found, left_out), written = publishing.publishable(read_project(project), private), index or out
    package, archive = publishing.publish(found, written.parent if written else found.folder / "dist", index)
    for name, reason in left_out.items():
        click.echo(inert(f"Left out {name}: {reason}.", one_line=True), err=True)
    if out:
        disk.write_document(out, package.document())
    if written:
        ids = [listed.manifest.id for listed in package.capabilities]
        document = {"output": str(written), "archive": str(archive), "package": f"{package.name}=={package.version}"}
        emit(document | {"capabilities": ids} | ({"leftOut": left_out} if left_out else {}))
    else:
        click.echo(inert(f"Wrote {archive}"), err=True)
        emit(package.document())


@click.command()
@click.argument("target", metavar="PROJECT|ARCHIVE|ID[@VERSION]")
@click.option("--force", is_flag=True, help="Take an id or a name that is in use; accept a stub or failing examples.")
@index_option
@session_options
def install(target: str, force: bool, indexes: tuple[str, ...]) -> None:
    """Install a project, or a capability from an index."""
    with open_session() as session:
        done = installing.install(session, target, indexes, force=force)

    def readable() -> None:
        headline(f"Installed {', '.join(done['capabilities'])} from {done['installed']}", good=True)
        field("effects", ", ".join(done["capability"]["effects"]) or "none")
        for note in done["notes"]:
            field("note", note)

    emit(done, readable)


@click.command()
@click.argument("name", metavar="ID|PROJECT-NAME")
@json_option
def uninstall(name: str) -> None:
    """Remove an installed project. Its receipts stay."""
    with open_host() as host:
        done = installing.uninstall(host, name)
    emit(done, lambda: click.echo(f"Removed {', '.join(done['capabilities'])}."))


@click.command()
@click.argument("site")
@json_option
def probe(site: str) -> None:
    """Read a site's /.well-known/capabilities and its indexes. Nothing is installed or started."""
    with open_host() as host, showing_progress():
        found = probe_site(host, site)

    def readable() -> None:
        for index in found["indexes"]:
            field("index", index["url"] + (f": {index['error']['message']}" if "error" in index else ""))
        listed = [c["manifest"] for i in found["indexes"] for p in i.get("packages", ()) for c in p["capabilities"]]
        table(("id", "version", "description"), [(m["id"], m["version"], clip(m["description"], 100)) for m in listed])

    emit(found, readable)


@click.command()
@click.argument("receipt")
@approve_option
@session_options
def rollback(receipt: str, approve: bool) -> None:
    """Undo the run with this receipt id through its capability's rollback hook."""
    with open_session() as session:
        finish(asking(session, lambda: roll_back(session, receipt, approved=approve)))
