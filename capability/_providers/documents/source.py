"""One tool that searches some folders. It only reads, so its authority is complete."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from capability._host import Host
from capability._model import json_values, limits, schemas
from capability._model.binding import Artifact, Authority, Behavior, Binding, Contract, Schema
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.ports import Candidate, Content, Outcome
from capability._model.receipt import Isolation
from capability._model.text import clip
from capability._providers.documents.config import Config
from capability._providers.documents.corpus import Corpus, Document, Reading
from capability._providers.documents.passages import Passage
from capability._providers.documents.questions import question_in
from capability._providers.health import Inventory
from capability._providers.walking import is_inside, shown
from capability._ranking import words

_PASSAGES, _MOST_PASSAGES = 5, 50
_REPORTED_FILES = 20
_RELATED_SCORE = 0.3
_AUTHORITY = Authority(complete=True, effects=("filesystem.read",), note="It reads only the approved folders.")
_INPUT: Schema = {
    "type": "object",
    "properties": {
        "query": {
            "type": "string",
            "pattern": r"\S",
            "maxLength": limits.INTENT_CHARS,
            "description": "A question, or words to look for",
        },
        "limit": {"type": "integer", "minimum": 1, "maximum": _MOST_PASSAGES, "default": _PASSAGES},
        "path": {"type": "string", "description": "Only this subfolder or document"},
    },
    "required": ["query"],
    "additionalProperties": False,
}


class _Match(NamedTuple):
    document: Document
    passage: Passage
    score: float


class DocumentSource(Content):
    """Is its own runner. Every search sees the files as they are then."""

    kind = "documents"
    isolation = Isolation(kind="none")

    def __init__(self, host: Host, config: Config) -> None:
        self.id, self._host, self._config = config.id, host, config
        self._corpus = Corpus(config, host.settings.home)
        called = " ".join(words(config.id)) or config.id
        contract = Contract(
            id=config.ids(["search"])["search"],
            name=f"search {called}",
            description=f"Search the {called} documents for passages. {config.description}".strip(),
            input=_INPUT,
            positional=("query", "limit", "path"),
            effects=_AUTHORITY.effects,
            behavior=Behavior(idempotent=True),
            access="read",
        )
        self._tool = Candidate.of(contract, self.id, self.kind, priority=config.priority)
        self._candidates = (self._tool,)

    def find(self, need: Need, /) -> Sequence[Candidate]:
        """The one tool. Raises Unreachable if none of its folders exists."""
        self._corpus.folders()
        return self._candidates

    def answer(self, need: Need, /) -> tuple[Candidate, Any] | None:
        """The search for a question that a passage answers, or for an intent that names these documents."""
        question = question_in(need, filter(None, [self.id, self._config.namespace]))
        if question is None or schemas.violations(_INPUT, question.input):
            return None
        best = self._matches(_under(self._corpus.read(), question.input.get("path")), question.gist, 1)
        score = best[0].score if best else 0.0
        if score < question.bar:
            return None
        # Only the place is told: the text itself is for a call that has been authorized.
        hints = [f"{m.document.path}:{m.passage.start}-{m.passage.end} matches the question best." for m in best]
        return replace(self._tool, score=score + question.by_name, notices=tuple(hints)), question.input

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """Pin which files may be read, and not what they say, so that an edit needs no new approval."""
        config, contract = self._config, self._tool.contract
        assert contract
        folders = [shown(folder) for folder in self._corpus.folders()]
        pinned = [folders, config.extensions, config.exclude]
        return Binding(
            source=self.id,
            locator=contract.id,
            contract=contract,
            artifacts=(Artifact(name=contract.id, digest=f"sha256:{digest(pinned)}"),),
            portable_digest=config.portable_digest(pinned),
            authority=_AUTHORITY,
            evidence=(config.redact(f"The providers file approves {', '.join(folders)}."),),
        )

    def open(self, binding: Binding, /) -> Self:
        """Raises STALE_BINDING if other folders are approved now."""
        if binding.scope != self.bind(self._tool, Need(intent="")).scope:
            raise CapabilityError("STALE_BINDING", f"The folders of {self.id} have changed.", "Ask for the need again.")
        return self

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        """The best passages, and the files that could not be searched."""
        self.open(binding)
        args, named = json_values.arguments(input)
        given = dict(zip(_INPUT["properties"], args, strict=False)) | named
        reading = self._corpus.read()
        if not (documents := _under(reading, given.get("path"))) and reading.documents:
            cause = f"There is no document at {clip(given['path'], 200)!r}."
            raise CapabilityError("NOT_FOUND", cause, "Give a path relative to the approved folder.")
        matches = self._matches(documents, given["query"], int(given.get("limit", _PASSAGES)))
        result: dict[str, Any] = {"passages": [self._shown(match) for match in matches]}
        notes = [] if matches else [f"No passage in {len(documents):,} documents matches."]
        if reading.skipped:
            result["skipped"] = [one.document() for one in reading.skipped[:_REPORTED_FILES]]
            notes.append(f"Not searched: {len(reading.skipped):,}. `cap providers` lists each with its reason.")
        read = {(match.document.path, match.document.digest): None for match in matches}
        return Outcome(result, tuple(notes), {"documents": [{"path": path, "digest": sha} for path, sha in read]})

    def inventory(self) -> Inventory:
        """How many documents there are now, and each file that can't be searched."""
        reading = self._corpus.read()
        folders = [shown(folder) for folder in self._corpus.folders().values()]
        return Inventory({"folders": folders, "documents": len(reading.documents)}, tuple(reading.skipped))

    def close(self) -> None:
        """Nothing is kept open."""

    def _matches(self, documents: list[Document], query: str, limit: int) -> list[_Match]:
        found = [(document, *cut) for document in documents for cut in document.passages]
        hits = self._host.ranker.rank(query, [entry for _, _, entry in found], limit)
        return [_Match(*found[hit.position][:2], hit.score) for hit in hits if hit.score >= _RELATED_SCORE]

    def _shown(self, match: _Match) -> dict[str, Any]:
        document, passage = match.document, match.passage
        return {
            "path": document.path,
            **({"folder": document.folder} if len(self._config.path) > 1 else {}),
            "startLine": passage.start,
            "endLine": passage.end,
            "heading": " > ".join(passage.headings),
            "score": round(match.score, 3),
            "text": passage.text,
        }


def _under(reading: Reading, path: str | None) -> list[Document]:
    """A path only narrows the list of documents, so it can't lead anywhere else."""
    prefix = posixpath.normpath(path or ".")
    return [document for document in reading.documents if prefix == "." or is_inside(document.path, [prefix])]
