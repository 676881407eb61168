"""Making skills, and asking about them."""

from contextlib import closing
from pathlib import Path

from capability._options import Options
from capability._providers import health
from capability._session.session import Session
from capability._workflows import browse


def write_skill(folder, description="Do something useful.", *, name=None, more="", body="Steps.\n", files=None):
    folder = Path(folder)
    text = f"---\nname: {name or folder.name}\ndescription: {description}\n{more}---\n{body}"
    for path, content in {"SKILL.md": text, **(files or {})}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def entry(**fields):
    """A providers file with one source of skills, `team`."""
    return {"providers": [{"type": "skills", "id": "team", **fields}]}


def session_for(providers=None):
    return closing(Session(Options(providers=providers, acquire=False)))


def info(id, providers=None, file=None):
    with session_for(providers) as session:
        return browse.info(session, id, file=file)


def skills(providers=None):
    """Each skill's description by its id."""
    with session_for(providers) as session:
        cards = browse.find(session, "", limit=1000)["results"]
    return {card["id"]: card["description"] for card in cards if card["kind"] == "skills"}


def report(providers=None, mode="list"):
    """What `cap providers` says of the first source of skills."""
    with session_for(providers) as session:
        sources = [source for source in session.sources.providers if source.kind == "skills"]
        return health.examine(session.host, sources[:1], mode)[0].document()


def skipped(providers=None):
    """Each reason by its path from the working directory."""
    return {one["path"].removeprefix(f"{Path.cwd()}/"): one["reason"] for one in report(providers)["skipped"]}


def changes(document):
    return document["added"], document["removed"], document["changed"]
