"""Describing an unmet need."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from capability._model import json_values
from capability._model.binding import Schema
from capability._model.discretion import Discretion, holds_content
from capability._model.gap import Considered, Gap, GapEvidence, Required, spelling_of
from capability._model.hashing import digest
from capability._model.json_values import fits_as_data, inlined
from capability._model.need import Need
from capability._model.policy import Policy, covers
from capability._model.ports import Source
from capability._model.selection import Rejection, Report
from capability._model.shapes import call_shape, shape
from capability._model.text import Secrets, clip

_NEAREST = 8
# The format has a fixed word for each substrate. Other prepared tools count as native.
_SUBSTRATES = {kind: kind for kind in ("pypi", "npm", "oci", "mcp", "openapi", "composition")} | {
    "github": "repository"
}


def describe_gap(
    need: Need,
    report: Report,
    providers: Iterable[Source] = (),
    secrets: Secrets | None = None,
    *,
    with_files: bool = False,
) -> Gap:
    """The need, what was really searched, and why the nearest candidates were rejected.

    Candidates from `providers` are native evidence, and the rest external. The need's input shapes the contract, but
    its values stay out of the gap. So do the examples that hold a file or bytes, unless it is written `with_files`.
    """
    own = {(source.id, source.kind) for source in providers}
    discreet = Discretion(need).reason
    evidence: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
    for rejection in _nearest_first(report.rejections):
        entries = evidence[(rejection.candidate.source, rejection.candidate.kind) in own]
        if len(entries) < _NEAREST:
            entries += [_rejected(rejection, discreet(rejection.reason, rejection.quoting))]
    searched = []
    for entry in dict.fromkeys(report.considered):
        is_native = (entry.provider, entry.kind) in own
        if entry.state == "searched":
            searched.append(_SUBSTRATES.get(entry.kind, "native" if is_native else ""))
        else:
            evidence[is_native].append(_missed(entry, discreet(entry.detail or "")))
    scrub = (secrets or Secrets()).scrub
    intent = scrub(need.intent)
    return Gap(
        id=f"gap/{_name(intent)}",
        intent=intent,
        required=Required.model_validate(scrub(_required(need, with_files).document())),
        searched=tuple(dict.fromkeys(filter(None, searched))),
        evidence=GapEvidence(
            native_candidates=scrub(evidence[True]),
            external_candidates=scrub(evidence[False]),
            composition_attempts=scrub([one | {"reason": discreet(one["reason"])} for one in report.chains]),
        ),
    )


def slug(text: str) -> str:
    """At most 64 lower-case ASCII letters, digits and hyphens; a short hash if the text has none of them."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower()
    return "-".join(re.findall(r"[a-z0-9]+", letters))[:64].rstrip("-") or digest(text)[:12]


def _name(intent: str) -> str:
    """Where a slug would leave out what tells two needs apart, it ends in a hash."""
    name = slug(spelling := spelling_of(intent))
    return name if name == spelling.replace(" ", "-") else f"{name[:57].rstrip('-')}-{digest(spelling)[:6]}"


def _required(need: Need, with_files: bool) -> Required:
    inputs, outputs = [example.input for example in need.examples], [example.output for example in need.examples]
    samples = inputs + [need.input] * need.has_input
    written = (one for one in need.examples if (with_files and fits_as_data(one.input)) or not holds_content(one))
    kept = [example.replace(input=inlined(example.input)) for example in written]
    ceiling = _spelled_out(need.effects or ())
    verification = ["The output meets the intent and fits the output schema."]
    if left_out := len(need.examples) - len(kept):
        verification.append(
            f"It passes {left_out} of the caller's examples that are left out for holding files or bytes."
        )
    if kept:
        verification.append(
            "Each input in required.input.examples gives the output at its place in required.output.examples."
        )
    verification.append(
        f"It has no effect beyond {', '.join(ceiling)}." if ceiling else "It has no effect outside its sandbox."
    )
    return Required(
        input=_with_examples(Discretion(need).schema(call_shape(samples)), [e.input for e in kept])
        if samples
        else None,
        output=_with_examples(shape(outputs), [e.output for e in kept]) if outputs else None,
        effects_ceiling=ceiling,
        verification=tuple(verification),
    )


def _with_examples(schema: Schema, examples: list[Any]) -> Schema:
    return schema | ({"examples": json_values.inlined_where_small(examples)} if examples else {})


def _spelled_out(patterns: Sequence[str]) -> tuple[str, ...]:
    known = [
        *Policy().allow,
        *Policy().require_approval,
        *(p.lower() for p in patterns if p.lower().startswith("custom:")),
    ]
    return tuple(dict.fromkeys(e for pattern in patterns for e in known if covers([pattern], e) and "*" not in e))


def _nearest_first(rejections: Sequence[Rejection]) -> list[Rejection]:
    latest = {(rejection.candidate.id, rejection.reason, rejection.quoting): rejection for rejection in rejections}
    return sorted(latest.values(), key=lambda rejection: (not rejection.denied, -rejection.candidate.score))


def _rejected(rejection: Rejection, reason: str) -> dict[str, Any]:
    candidate = rejection.candidate
    entry = {"id": candidate.id, "source": candidate.source, "score": round(candidate.score, 4)}
    return entry | ({"call": candidate.call} if candidate.call else {}) | {"reason": clip(reason, 500)}


def _missed(entry: Considered, detail: str) -> dict[str, Any]:
    reason = clip(f"it was not searched, being {entry.state}: {detail}", 500)
    return {"id": f"{entry.provider}/*", "source": entry.provider, "score": 0.0, "reason": reason}
