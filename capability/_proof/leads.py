"""What a caller needs to write a script with a package that came close."""

from collections.abc import Sequence

from capability._model.ports import Candidate, Operation, Parameter
from capability._model.selection import Lead, LeadOperation
from capability._model.text import clip, summary
from capability._plans.arguments import is_required
from capability._proof.findings import BoundPackage

_OPERATIONS = 3
_PURPOSE_CHARS = 100
_SIGNATURE_CHARS = 110
_DOC_CHARS = 80
_LEAD_CHARS = 370  # of its operations


def lead(candidate: Candidate, package: BoundPackage | None = None, promising: Sequence[Operation] = ()) -> Lead:
    """A package and, if it was read, its nearest operations after any that trials found `promising`."""
    name = candidate.id if ":" in candidate.id else f"{candidate.source}:{candidate.id}"
    if not package:
        return Lead(package=name, purpose=clip(candidate.description, _PURPOSE_CHARS))
    api = package.api
    nearest = api.of_kind("function", "class", "static", "method", "property")[: 4 * _OPERATIONS]
    shown: dict[str, LeadOperation] = {}
    room = _LEAD_CHARS
    for operation in [*promising, *nearest[:1], *api.starters()[:1], *nearest[1:]]:
        one = LeadOperation(signature=_signature(operation), doc=clip(summary(operation.doc), _DOC_CHARS))
        if operation.module and operation.path and operation.symbol not in shown and len(shown) < _OPERATIONS:
            room -= len(one.signature) + len(one.doc)
            if room >= 0:
                shown[operation.symbol] = one
    purpose = "; ".join(phrase for phrase, _ in api.phrases[:2]) or package.binding.contract.description
    return Lead(package=name, purpose=clip(purpose, _PURPOSE_CHARS), operations=tuple(shown.values()))


def _signature(operation: Operation) -> str:
    name = operation.symbol.removesuffix(".default")
    if operation.kind in ("property", "value"):
        return clip(name, _SIGNATURE_CHARS)
    written = ["..."] if operation.parameters is None else list(map(_parameter, operation.parameters))
    while len(written) > 1 and len(name) + len(", ".join(written)) + 2 > _SIGNATURE_CHARS:
        written[-2:] = ["..."]
    return clip(f"{'await ' * operation.is_async}{name}({', '.join(written)})", _SIGNATURE_CHARS)


def _parameter(parameter: Parameter) -> str:
    if stars := {"varargs": "*", "varkeywords": "**"}.get(parameter.kind):
        return stars + parameter.name
    return parameter.name if is_required(parameter) else f"{parameter.name}={clip(parameter.default or '...', 16)}"
