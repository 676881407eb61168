"""What every binding must satisfy, whichever source made it."""

import re

from capability._model.binding import OPAQUE, Binding

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")


def faults(binding: Binding) -> list[str]:
    """The ways in which a binding can't be trusted to say what will run."""
    found = []
    if not binding.artifacts:
        found.append("it names no artifact")
    found += [
        f"its artifact {a.name} is not pinned to a digest" for a in binding.artifacts if not _DIGEST.fullmatch(a.digest)
    ]
    effects = binding.authority.effects
    if binding.authority.complete and any(effect.endswith("opaque-effects") for effect in effects):
        found.append("it claims complete authority beside opaque effects")
    if not binding.authority.complete and OPAQUE not in effects:
        found.append(f"its authority is incomplete but does not list {OPAQUE}")
    if missing := [effect for effect in binding.contract.effects if effect not in effects]:
        found.append(f"its authority leaves out its contract's effect {missing[0]}")
    if not any(line.strip() for line in binding.evidence):
        found.append("it gives no evidence")
    return found
