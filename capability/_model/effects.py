"""What a call may do."""

from capability._model.binding import Binding
from capability._model.need import Need


def effects_of(binding: Binding, need: Need) -> tuple[str, ...]:
    """All that a run may do: the binding's effects, and handing files in and out."""
    files = ["filesystem.read"] * need.reads_files + ["filesystem.write"] * bool(need.out)
    return tuple(dict.fromkeys((*binding.authority.effects, *files)))


def is_harmless(binding: Binding) -> bool:
    """Whether a call can have no effect outside a sandbox, so that it may be tried and replayed."""
    return binding.authority.contained or (binding.authority.complete and not binding.authority.effects)
