"""Native capabilities: the built-ins, Python projects that declare manifests, and the indexes that list them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from capability._host import Host
    from capability._model.ports import Source


def sources(host: "Host") -> list["Source"]:
    """What every resolver has without being configured. Nothing is read until it is asked."""
    from capability._providers.native.source import NativeSource

    return [NativeSource(host)]
