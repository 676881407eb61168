"""Anyone can write a lock. So what a policy goes by is read from the locked bytes, never taken from its labels."""

from collections.abc import Iterator
from typing import Any

from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.ports import Library, Source, releases_of
from capability._plans import names


def attested(source: Source, binding: Binding) -> Binding:
    """A package's binding with true labels. Raises LOCK_DRIFT if the bytes are not the releases that it names."""
    if (binding.is_own_script or binding.is_provided_script) and (script := releases_of(source).attest(binding)):
        return script
    if not isinstance(source, Library):
        binding = binding.replace(plan=None)
    if true := releases_of(source).attest(binding):
        return with_call_of(binding, true)
    need = Need(intent=binding.locator, packages=(binding.locator,))
    package = source.bind(source.find(need)[0], need)
    if [(a.name, a.digest) for a in package.artifacts] != [(a.name, a.digest) for a in binding.artifacts]:
        cause = f"{binding.locator} has other bytes here than those that were locked."
        raise CapabilityError("LOCK_DRIFT", cause, "Review it, then run `cap lock --upgrade`.")
    return with_call_of(binding, package.replace(evidence=binding.evidence))


def with_call_of(binding: Binding, package: Binding) -> Binding:
    """A package as its source describes it, with a locked binding's plan and what that takes and gives."""
    if not binding.plan or package.script:
        return package
    name, tree = binding.contract.name, binding.plan.tree
    if not names.uses(tree, name):
        name = names.first_name(tree, package.contract.name)
    of_call = {field: getattr(binding.contract, field) for field in ("description", "input", "output", "positional")}
    contract = package.contract.replace(id=names.operation_id(package.contract, name), name=name, **of_call)
    return package.replace(plan=binding.plan, contract=contract)


def misstatements(locked: Binding, true: Binding) -> Iterator[str]:
    """Each label of a locked binding that is not so."""
    stated, facts = _labels(locked), _labels(true)
    for label in stated | facts:
        if stated.get(label) != facts.get(label):
            said, found = (_shown(labels.get(label)) for labels in (stated, facts))
            yield f"The lock gives {locked.locator} the {label} {said}, but it has {found}."


def _labels(binding: Binding) -> dict[str, Any]:
    contract, authority = binding.contract, binding.authority
    labels = {
        "call": binding.call,
        "id": contract.id,
        "access": contract.access,
        "effects": sorted(authority.effects),
        "declared effects": sorted(contract.effects),
        "authority": ["complete" if authority.complete else "incomplete", *["contained"] * authority.contained],
        "artifacts": [artifact.name for artifact in binding.artifacts],
        "version": contract.version if binding.plan else None,  # a server's version may move while its tool stays
    }
    return labels | {
        f"licence (of {artifact.name}, artifact {number})" if number > 1 else "licence": artifact.license
        for number, artifact in enumerate(binding.artifacts, 1)
    }


def _shown(value: Any) -> str:
    return (", ".join(value) if isinstance(value, list) else value) or "none"
