"""Needs that were met before, so that they resolve again at once and offline."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capability._job import Chosen, Job, candidate_of
from capability._model import json_values
from capability._model.base import Model
from capability._model.binding import Assurance, Binding
from capability._model.errors import CapabilityError
from capability._model.gap import Considered
from capability._model.hashing import digest
from capability._model.need import Example, Need
from capability._model.numbers import Number
from capability._model.ports import FolderBound, Library, Polyglot
from capability._model.text import timestamp
from capability._run.gate import ApprovalRequired, Refused
from capability._store import Store
from capability._store.uses import forget_uses

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine

_KIND = "proof"
_REFUTED = "refuted"
_GUESSES = ("ranked", "consensus")
_DIGESTED = "sha256:"  # no base64 starts so
_PACKAGES_TRIED = 3
_LIKE_ENOUGH = 0.25  # between two intents, for one's package to be searched for the other


class Proof(Model):
    """A need as it was asked, and the digest of the binding that met it. It keeps no input and no file's content."""

    proof_version: int = 1
    intent: str
    examples: tuple[Example, ...] = ()
    packages: tuple[str, ...] = ()
    symbol: str | None = None
    call: str | None = None
    shape: tuple[str, ...] | None = None  # the kind of each argument, as `type` or `name:type`
    out: bool = False
    binding: str
    assurance: Assurance
    proven_at: str


def remember(store: Store, need: Need, chosen: Chosen) -> None:
    """Keep the binding that met a need."""
    if not chosen.binding.plan:
        return
    proof = Proof(
        **{name: getattr(need, name) for name in ("intent", "packages", "symbol", "call")},
        examples=tuple(map(_without_content, need.examples)),
        shape=_shape(need),
        out=bool(need.out),
        binding=chosen.binding.digest,
        assurance=chosen.assurance,
        proven_at=timestamp(),
    )
    asked = proof.replace(intent="", binding="", assurance="named", proven_at="").document()
    with store.transaction():
        store.bindings.keep(chosen.binding)
        store.documents.put(_KIND, _prefix(need.intent) + digest(asked)[:16], proof.document())


def proofs(store: Store, intent: str | None = None) -> list[Proof]:
    """All that is remembered, or all for one intent, newest first."""
    documents = store.documents.all(_KIND, "" if intent is None else _prefix(intent)).values()
    return sorted(map(Proof.model_validate, documents), key=lambda proof: proof.proven_at, reverse=True)


def forget(store: Store, binding: str) -> int:
    """Forget every need that a binding met, and say how many there were."""
    with store.transaction():
        keys = [key for key, proof in store.documents.all(_KIND).items() if proof["binding"] == binding]
        return sum(store.documents.delete(_KIND, key) for key in keys)


def recall(engine: "Engine", job: Job) -> Chosen | None:
    """The binding that met this very need before."""
    known = _answers(engine, job)
    exact = [chosen for proof, chosen in known if _has_terms(proof, job.need)]
    # The same words may have been taught two meanings, and then only the same terms again say which is meant.
    if not known or (not exact and len({chosen.binding.call for _, chosen in known}) > 1):
        return None
    return _noted(job, exact[0] if exact else known[0][1])


def review(engine: "Engine", job: Job, found: Chosen | None) -> Chosen | None:
    """Hold a search's outcome against what is remembered, and give what stands. Raises ApprovalRequired."""
    if job.need.examples and job.execute:
        if not found and not job.rivals and not any(rejection.denied for rejection in job.rejections):
            found = _search_known_packages(engine, job)
        _test_guesses(engine, job, found)
    if not found or found.assurance not in _GUESSES:
        return found
    proven = {chosen.binding.call: chosen for _, chosen in _answers(engine, job) if chosen.assurance not in _GUESSES}
    if len(proven) > 1:
        for chosen in proven.values():
            engine.offer(job, chosen.candidate, chosen.binding)
        return None
    if engine.host.store.documents.has(_REFUTED, _prefix(job.need.intent) + found.binding.digest):
        job.reject(found.candidate, f"{found.binding.call} failed an earlier example; give examples, or name the call")
        return None
    return found


def _answers(engine: "Engine", job: Job) -> list[tuple[Proof, Chosen]]:
    """What is remembered for a need, newest first. Guesses count only where nothing was proven or named."""
    known = [proof for proof in proofs(engine.host.store, job.need.intent) if _covers(proof, job.need)]
    usable = list(_usable(engine, job, known))
    return [pair for pair in usable if pair[0].assurance not in _GUESSES] or usable


def _noted(job: Job, chosen: Chosen) -> Chosen:
    job.considered.append(Considered(provider="remembered", kind=chosen.source.kind, state="searched", candidates=1))
    return chosen


def _test_guesses(engine: "Engine", job: Job, found: Chosen | None) -> None:
    """Drop each guess at this need that fails its examples."""
    store, need = engine.host.store, job.need
    guesses = [proof for proof in proofs(store, need.intent) if proof.assurance in _GUESSES and _suits(proof, need)]
    for proof, guess in _usable(engine, job, guesses):
        if found and found.binding.digest == proof.binding:
            continue
        try:
            consent = engine.gate.authorize(job, guess.binding)
            if engine.executor.failed_example(job, guess.source, guess.binding, consent) is None:
                continue
        except (ApprovalRequired, Refused, CapabilityError):
            continue  # what can't be tried is not refuted
        with store.transaction():
            for key, kept in store.documents.all(_KIND, _prefix(need.intent)).items():
                if kept["binding"] == proof.binding and kept["assurance"] in _GUESSES:
                    store.documents.delete(_KIND, key)
            store.documents.put(_REFUTED, _prefix(need.intent) + proof.binding, {"at": timestamp()})
            forget_uses(store, partial(_is_use_of, proof))


def _is_use_of(guess: Proof, use: dict[str, Any]) -> bool:
    return (use["binding"], use["intent"]) == (guess.binding, guess.intent) and use["assurance"] in _GUESSES


def _search_known_packages(engine: "Engine", job: Job) -> Chosen | None:
    """Search the packages that met like needs. Their calls get no head start: those were proven for other words."""
    need = job.need
    if need.symbol or need.call or not (known := proofs(engine.host.store)):
        return None
    from capability._proof.search import Search

    likeness = engine.host.ranker.similarity(need.intent, [proof.intent for proof in known])
    ranked = sorted(zip(likeness, known, strict=True), key=lambda pair: -pair[0])
    searched = {trial.binding.scope for trial in job.trials}
    packages: dict[str, Chosen] = {}
    for _, chosen in _usable(engine, job, [proof for like, proof in ranked if like >= _LIKE_ENOUGH]):
        if chosen.binding.scope not in searched and len(packages) < _PACKAGES_TRIED:
            packages.setdefault(chosen.binding.scope, chosen)
    search = Search(engine.host, need)
    for chosen in packages.values():
        package, source = _package_of(chosen.binding), chosen.source
        try:
            library = source.library(package) if isinstance(source, Polyglot) else source
            if isinstance(library, Library):
                with engine.executor.trying(job, source, package, engine.gate.authorize(job, package)) as runner:
                    search.examine(candidate_of(package, source.kind), package, library, runner)
        except (Refused, CapabilityError):
            continue  # the need's own search has said what it lacks
    verdict = search.verdict()
    for rival in verdict.rivals:
        engine.offer(job, rival.candidate, rival.binding)
    if not (winner := verdict.winner):
        return None
    return _noted(job, Chosen(engine.sources.of(winner.binding), winner.candidate, winner.binding, winner.assurance))


def _package_of(binding: Binding) -> Binding:
    """A binding without its call, and without what was said of that."""
    name = binding.artifacts[0].name.rpartition(":")[2]
    dots = name.replace("/", ".").count(".")  # in an id, the operation's name follows the package's and a dot
    own = ".".join(binding.contract.id.split(".")[: dots + 1])
    contract = binding.contract.replace(id=own, name=name, description="", input=None, positional=None)
    return binding.replace(plan=None, contract=contract, evidence=binding.evidence[:1])


def _usable(engine: "Engine", job: Job, known: list[Proof]) -> Iterator[tuple[Proof, Chosen]]:
    """The proofs whose bindings are of a package that the need allows, and may still run here."""
    for proof in known:
        binding = engine.host.store.bindings.get(proof.binding)
        if not binding or (job.need.packages and not any(_means(ref, proof, binding) for ref in job.need.packages)):
            continue
        try:
            source = engine.sources.of(binding)
            if isinstance(source, FolderBound) and not source.answers_here(binding):
                continue
            engine.gate.admit(job, binding)
        except (Refused, CapabilityError):
            continue
        yield proof, Chosen(source, candidate_of(binding, source.kind), binding, proof.assurance)


def _means(reference: str, proof: Proof, binding: Binding) -> bool:
    """Whether a package reference stands for what was bound."""
    if not (path := Path(reference.partition(":")[2])).is_absolute():
        return reference in (*proof.packages, binding.locator, binding.artifacts[0].name)
    algorithm, _, expected = binding.artifacts[0].digest.partition(":")
    try:  # a file or folder may have changed under the same name
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest() == expected
    except (OSError, ValueError):
        return False


def _suits(proof: Proof, need: Need) -> bool:
    told = (need.symbol, need.call) in ((None, None), (proof.symbol, proof.call))
    return told and proof.out == bool(need.out) and _shape(need) in (None, proof.shape)


def _covers(proof: Proof, need: Need) -> bool:
    """Whether a proof of the same intent answers for this need without running anything."""
    known = [_without_content(one).document() for one in proof.examples] if proof.assurance == "examples" else []
    asked = (_without_content(one).document() for one in need.examples)
    return _suits(proof, need) and all(any(json_values.same(one, other) for other in known) for one in asked)


def _has_terms(proof: Proof, need: Need) -> bool:
    told = (proof.symbol, proof.call, proof.packages) == (need.symbol, need.call, need.packages)
    return told and len(proof.examples) == len(need.examples)


def _without_content(example: Example) -> Example:
    """An example with a digest in place of each file's or binary value's content."""
    input, output = json_values.plain(example.input), json_values.plain(example.output)
    for tagged in json_values.tagged_values([input, output]):
        if not str(tagged.get("$bytes", _DIGESTED)).startswith(_DIGESTED):
            tagged["$bytes"] = _DIGESTED + hashlib.sha256(json_values.as_bytes(tagged) or b"").hexdigest()
    return Example(input=input, output=output)


def _prefix(intent: str) -> str:
    return digest(" ".join(intent.split()))[:24]


def _shape(need: Need) -> tuple[str, ...] | None:
    if not need.has_input and not need.examples:
        return None
    args, kwargs = json_values.arguments(need.input if need.has_input else need.examples[0].input)
    return (*map(_kind, args), *(f"{name}:{_kind(kwargs[name])}" for name in sorted(kwargs)))


def _kind(value: Any) -> str:
    if json_values.is_tagged(value):
        return "number" if "$float" in value else "file" if "$file" in value else "bytes"
    return "number" if isinstance(value, Number) and not isinstance(value, bool) else type(value).__name__
