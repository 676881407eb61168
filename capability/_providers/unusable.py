"""The place of a provider that can't or mustn't be used, so that the reason is reported wherever sources are."""

from dataclasses import dataclass
from typing import Literal, NoReturn

from capability._model.errors import CapabilityError


@dataclass(frozen=True)
class Unusable:
    """A source that answers every request with its reason."""

    id: str
    kind: str
    state: Literal["untrusted", "invalid", "disabled", "skipped", "denied"]
    reason: str

    @property
    def intended(self) -> bool:
        """Whether it is left out on purpose, so that a need has no cause to mention it."""
        return self.state in ("disabled", "skipped")

    def _refuse(self, *_: object) -> NoReturn:
        raise CapabilityError("UNTRUSTED_CONFIG" if self.state == "untrusted" else "INVALID_CONFIG", self.reason)

    find = bind = open = _refuse

    def close(self) -> None:
        """Nothing was started."""
