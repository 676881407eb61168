"""Which needs were met in which folder, so that a lock holds one project's and not the whole home's."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from capability._model.hashing import digest
from capability._model.json_values import fits_as_data
from capability._model.lock import wording
from capability._model.need import FiledExample, Need
from capability._model.selection import Chosen
from capability._model.text import timestamp
from capability._store import Store

KIND = "use"


def asking(need: Need) -> dict[str, Any]:
    """What tells one need from another, whatever its input."""
    named = {"packages": list(need.packages), "symbol": need.symbol, "call": need.call}
    examples = [example.document() for example in need.examples]
    return {"intent": need.intent, "examples": examples, "named": {key: value for key, value in named.items() if value}}


def note_use(store: Store, need: Need, chosen: Chosen) -> None:
    """Record that a binding met a need in the working directory."""
    _put(store, digest([str(Path.cwd()), asking(need)]), _use(need, chosen), chosen)


def note_script_use(store: Store, need: Need, chosen: Chosen, context: str | None, *, overwrite: bool) -> None:
    """Record a remembered script's use. A folder and context have one for each wording."""
    key = digest([str(Path.cwd()), context, wording(need.intent)])
    if overwrite or not store.documents.has(KIND, key):
        script = {"context": context, "at": timestamp(), "locked": False}
        _put(store, key, _use(need, chosen) | {"script": script}, chosen)


def note_locked(store: Store, projects: Sequence[Path], context: str | None) -> None:
    """Record that some projects' scripts are in their lock, so that they don't later replace a colleague's edit."""
    for key, use in _within(store, projects).items():
        if "script" in use and use["script"]["context"] == context:
            store.documents.put(KIND, key, use | {"script": use["script"] | {"locked": True}})


def _use(need: Need, chosen: Chosen) -> dict[str, Any]:
    use = asking(need) | {"folder": str(Path.cwd()), "binding": chosen.binding.digest, "assurance": chosen.assurance}
    unwritten = [one for one in need.examples if isinstance(one, FiledExample) or not fits_as_data(one.input)]
    filed = [digest(example.document()) for example in unwritten]
    return use | ({"withheld": filed} if filed else {})


def _put(store: Store, key: str, use: dict[str, Any], chosen: Chosen) -> None:
    if store.documents.get(KIND, key) != use:
        with store.transaction():
            for binding in (chosen.binding, *(step.binding for step in chosen.steps)):
                store.bindings.keep(binding)
            store.documents.put(KIND, key, use)


def uses(store: Store, projects: Sequence[Path] | None) -> list[dict[str, Any]]:
    """The needs that were met in these projects; with None, anywhere."""
    return list(_within(store, projects).values())


def forget_uses(
    store: Store, unwanted: Callable[[dict[str, Any]], bool], projects: Sequence[Path] | None = None
) -> None:
    """Keep some needs out of later locks."""
    for key, use in _within(store, projects).items():
        if unwanted(use):
            store.documents.delete(KIND, key)


def _within(store: Store, projects: Sequence[Path] | None) -> dict[str, dict[str, Any]]:
    return {
        key: use
        for key, use in store.documents.all(KIND).items()
        if projects is None or any(_belongs(Path(use["folder"]), project) for project in projects)
    }


def _belongs(folder: Path, project: Path) -> bool:
    """Whether a folder is in a project, and not in another one that lies inside it."""
    from capability._store.lock_file import is_project

    on_the_way = (step for step in (folder, *folder.parents) if project in step.parents)
    return folder.is_relative_to(project) and not any(map(is_project, on_the_way))
