"""Ask for an outcome; get a result and a receipt, or an honest gap.

The names in `__all__` and in `capability.protocol` are the whole public API.
"""

from importlib import import_module

from capability._model.version import __version__ as __version__

TYPE_CHECKING = False  # importing `typing` would slow `cap --help`
if TYPE_CHECKING:
    from capability._api import Resolver, aneed, need
    from capability._model.errors import CapabilityError
    from capability._model.resolution import Resolution

__all__ = ["CapabilityError", "Resolution", "Resolver", "aneed", "need"]

_HOMES = {
    "CapabilityError": "_model.errors",
    "Resolution": "_model.resolution",
    "Resolver": "_api",
    "aneed": "_api",
    "need": "_api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'capability' has no attribute {name!r}")
        return getattr(import_module(f"capability.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
