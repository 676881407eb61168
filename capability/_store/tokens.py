"""The named tokens of the HTTP server. Only their hashes are kept."""

import hashlib
import secrets

from capability._model.base import Model
from capability._model.callers import account, checked_name
from capability._model.errors import CapabilityError
from capability._model.text import timestamp
from capability._store import Store

_KIND = "token"


class Holder(Model):
    """Whom a token stands for. With no name, that is the home's own account."""

    name: str | None = None
    context: str | None = None  # the only one that it may use
    created_at: str | None = None


def add(store: Store, name: str, context: str | None) -> str:
    """Make a caller's token. It can't be read again. Raises INVALID_INPUT."""
    holder = Holder(name=checked_name(name, "The token's name"), context=context, created_at=timestamp())
    token = f"cap_{secrets.token_urlsafe(32)}"
    with store.transaction():
        if name == account():
            raise CapabilityError("INVALID_INPUT", f"{name} is this home's own account.", "Choose another name.")
        if any(one.name == name for one in holders(store)):
            raise CapabilityError("INVALID_INPUT", f"{name} has a token.", "Revoke it first, or choose another name.")
        store.documents.put(_KIND, _hashed(token), holder.document())
    return token


def holders(store: Store) -> list[Holder]:
    """Everyone who has a token, by name."""
    return sorted(map(Holder.model_validate, store.documents.all(_KIND).values()), key=lambda one: one.name or "")


def holder_of(store: Store, token: str) -> Holder | None:
    """Whose a token is, as of now."""
    kept = store.documents.get(_KIND, _hashed(token))
    return Holder.model_validate(kept) if kept else None


def revoke(store: Store, name: str) -> None:
    """End a caller's token. Raises NOT_FOUND."""
    keys = [key for key, holder in store.documents.all(_KIND).items() if holder["name"] == name]
    if not (keys and store.documents.delete(_KIND, keys[0])):
        raise CapabilityError("NOT_FOUND", f"There is no token named {name!r}.", "See `cap token list`.")


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()  # 256 random bits need no slow hash
