"""The operating systems that this runs on."""

import sys

from capability._model.errors import CapabilityError


def check_system() -> None:
    """Raise UNSUPPORTED_SYSTEM on Windows, which has none of the sandboxes, file locks or process groups used here."""
    if sys.platform in ("win32", "cygwin"):
        remedy = (
            "Run `wsl --install`, and install Capability inside WSL2. "
            "There, `cap mcp-config` prints an entry with which a client on Windows starts it through wsl.exe."
        )
        raise CapabilityError("UNSUPPORTED_SYSTEM", "On Windows, Capability runs only inside WSL2.", remedy)
