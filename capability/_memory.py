"""Needs that were met before, so that they resolve again at once and offline."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capability import _values
from capability._errors import CapabilityError
from capability._gate import Refused
from capability._hashing import digest
from capability._job import Chosen, Job, candidate_of
from capability._models import Assurance, Binding, Considered, Example, Model, Need
from capability._numbers import Number
from capability._store import Store
from capability._text import timestamp

if TYPE_CHECKING:
    from capability._resolver import Engine

_KIND = "proof"
_REWORDINGS_TRIED = 3
_LIKE_ENOUGH = 0.25  # between two intents, when the new one's examples are convincing
_LIKE_ENOUGH_ALONE = 0.75


class Proof(Model):
    """A need as it was asked, and the digest of the binding that met it. Its input is not kept."""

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
        **{name: getattr(need, name) for name in ("intent", "examples", "packages", "symbol", "call")},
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
    """The binding that met this need before, or one from a like need that passes its examples.

    Raises ApprovalRequired before trying examples.
    """
    chosen = _repeated(engine, job) or _reworded(engine, job)
    if chosen:
        job.considered.append(
            Considered(provider="remembered", kind=chosen.source.kind, state="searched", candidates=1)
        )
    return chosen


def _repeated(engine: "Engine", job: Job) -> Chosen | None:
    need = job.need
    known = [proof for proof in proofs(engine.host.store, need.intent) if _covers(proof, need)]
    usable = list(_usable(engine, job, known))
    terms = (need.symbol, need.call, need.packages, len(need.examples))
    exact = [
        pair for pair in usable if (pair[0].symbol, pair[0].call, pair[0].packages, len(pair[0].examples)) == terms
    ]
    # The same words may have been taught two meanings, and then only the same terms again say which is meant.
    if not exact and len({chosen.binding.call for _, chosen in usable}) > 1:
        return None
    return next((chosen for _, chosen in exact or usable), None)


def _reworded(engine: "Engine", job: Job) -> Chosen | None:
    need = job.need
    known = proofs(engine.host.store) if need.examples and job.execute else []
    if not (known := [proof for proof in known if _suits(proof, need) and _answers_alike(proof, need)]):
        return None
    from capability._proof.by_example import is_convincing

    likeness = engine.host.ranker.similarity(need.intent, [proof.intent for proof in known])
    floor = _LIKE_ENOUGH if is_convincing(need.examples) else _LIKE_ENOUGH_ALONE
    ranked = sorted(zip(likeness, known, strict=True), key=lambda pair: -pair[0])
    alike = _usable(engine, job, [proof for like, proof in ranked if like >= floor])
    for chosen in list({chosen.binding.digest: chosen for _, chosen in alike}.values())[:_REWORDINGS_TRIED]:
        try:
            consent = engine.gate.authorize(job, chosen.binding)
            if engine.executor.failed_example(job, chosen.source, chosen.binding, consent) is None:
                return Chosen(chosen.source, chosen.candidate, chosen.binding, "examples", is_new=True)
        except (Refused, CapabilityError):
            continue  # a search will meet the same trouble, and report it
    return None


def _usable(engine: "Engine", job: Job, known: list[Proof]) -> Iterator[tuple[Proof, Chosen]]:
    """The proofs whose bindings are of a package that the need allows, and may still run here."""
    for proof in known:
        binding = engine.host.store.bindings.get(proof.binding)
        if not binding or (job.need.packages and not any(_means(ref, proof, binding) for ref in job.need.packages)):
            continue
        try:
            source = engine.sources.of(binding)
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
    known = [example.document() for example in proof.examples] if proof.assurance == "examples" else []
    return _suits(proof, need) and all(any(_values.same(e.document(), k) for k in known) for e in need.examples)


def _answers_alike(proof: Proof, need: Need) -> bool:
    kinds = {_kind(example.output) for example in proof.examples}
    return not kinds or any(_kind(example.output) in kinds for example in need.examples)


def _prefix(intent: str) -> str:
    return digest(" ".join(intent.split()))[:24]


def _shape(need: Need) -> tuple[str, ...] | None:
    if not need.has_input and not need.examples:
        return None
    args, kwargs = _values.arguments(need.input if need.has_input else need.examples[0].input)
    return (*map(_kind, args), *(f"{name}:{_kind(kwargs[name])}" for name in sorted(kwargs)))


def _kind(value: Any) -> str:
    if _values.is_tagged(value):
        return "number" if "$float" in value else "file" if "$file" in value else "bytes"
    return "number" if isinstance(value, Number) and not isinstance(value, bool) else type(value).__name__
