"""Looking at what is on offer without running it: the views behind `cap find`, `cap info` and their MCP tools."""

from typing import Any

from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.ports import Candidate, Content
from capability._model.text import clip
from capability._resolve.catalogue import not_found
from capability._resolve.intake import build_need
from capability._session.session import Session

_CARD_CHARS = 300
_DEEPEST = 500


def find(session: Session, query: str, *, limit: int = 10, cursor: str | None = None) -> dict[str, Any]:
    """A page of small cards, best first; with no query, every prepared tool by id.

    A cursor holds a digest of the order that it belongs to, so pages never silently skip or repeat an entry.
    """
    if query.strip():
        ranked, listing = session.catalogue.search(build_need(query), _DEEPEST)
    else:
        listing, hidden = session.catalogue.prepared(build_need("list every tool")), session.options.hidden()
        ranked = sorted((c for c in listing.candidates if c.id not in hidden), key=lambda candidate: candidate.id)
    order = digest([candidate.id for candidate in ranked])[:12]
    offset, _, issued_for = (cursor or f"0.{order}").partition(".")
    if not offset.isdecimal() or issued_for != order:
        cause = "The cursor belongs to another query, or the catalogue has changed."
        raise CapabilityError("STALE_CURSOR", cause, "Search again from the first page.")
    end = int(offset) + limit
    page = {"query": query, "results": [card(candidate) for candidate in ranked[int(offset) : end]]}
    more = {"nextCursor": f"{end}.{order}"} if end < len(ranked) else {}
    notes = {"notes": [note]} if (note := session.host.ranking_note) else {}
    return page | more | notes | {"considered": [entry.document() for entry in listing.considered]}


def info(session: Session, candidate_id: str, *, file: str | None = None) -> dict[str, Any]:
    """All that is known about one tool, skill, binding or package; or one of a skill's supporting files."""
    hidden = session.options.hidden()
    if (binding := session.catalogue.stored_binding(candidate_id)) and hidden.keys().isdisjoint(
        [binding.id, binding.contract.id]
    ):
        return {"id": binding.id, "call": binding.call, "binding": binding.document()}
    listing = session.catalogue.lookup(need := build_need(candidate_id), candidate_id)
    for source, [candidate] in listing.found:
        if isinstance(source, Content) and source.loadable:
            visible = [one for one in session.catalogue.prepared(need).candidates if one.id not in hidden]
            return candidate.document() | source.load(candidate, file, visible)
        if file:
            raise CapabilityError("NOT_FOUND", f"{candidate.id} has no supporting files.")
        return candidate.document() | ({"manifest": candidate.contract.manifest()} if candidate.contract else {})
    for package in session.catalogue.packages(need).candidates if ":" in candidate_id else ():
        if package.id == candidate_id and package.id not in hidden:
            return package.document() | {"does": list(package.phrases)}
    raise not_found(candidate_id, listing)


def card(candidate: Candidate) -> dict[str, Any]:
    """A candidate as a search lists it."""
    whole = candidate.document() | {"description": clip(candidate.description, _CARD_CHARS)}
    return {key: value for key, value in whole.items() if key != "inputSchema"}
