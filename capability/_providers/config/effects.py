"""The authority of a tool whose effects only its owner can vouch for."""

from collections.abc import Iterable

from capability._model.binding import OPAQUE, Access, Authority

_BY_ACCESS: dict[Access, tuple[str, ...]] = {
    "read": (),
    "write": ("custom:{kind}.write",),
    "external_write": ("network.connect", "custom:{kind}.external-write"),
    "destructive": ("custom:{kind}.destructive",),
}


def authority(kind: str, known: Iterable[str], access: Access | None, *, complete: bool = False) -> Authority:
    """The known effects and those of the owner's classification. Without that or `complete`, the rest is opaque."""
    if access:
        more = tuple(effect.format(kind=kind) for effect in _BY_ACCESS[access])
        note = f"The providers file classifies it as {access}."
    elif complete:
        more, note = (), "The providers file declares these effects complete."
    else:
        more, note = (OPAQUE,), "It runs outside any sandbox, and the providers file does not classify it."
    return Authority(complete=OPAQUE not in more, effects=tuple(dict.fromkeys((*known, *more))), note=note)
