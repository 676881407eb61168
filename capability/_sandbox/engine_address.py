"""Where the user's container engine is, as far as can be told without the cost of importing its SDK."""

import os
from collections.abc import Mapping
from pathlib import Path

_SYSTEM_SOCKET = "/var/run/docker.sock"


def engine_address(environ: Mapping[str, str]) -> str:
    """DOCKER_HOST; else `context NAME` if Docker has contexts; else the system's socket, or a rootless engine's."""
    if named := environ.get("DOCKER_HOST"):
        return named
    contexts = Path(environ.get("DOCKER_CONFIG") or Path(environ.get("HOME", "/"), ".docker"), "contexts")
    if os.access(contexts, os.F_OK):
        return f"context {environ.get('DOCKER_CONTEXT', '')}"
    own = environ.get("XDG_RUNTIME_DIR")
    sockets = [_SYSTEM_SOCKET, *([f"{own}/docker.sock", f"{own}/podman/podman.sock"] if own else [])]
    return f"unix://{next((path for path in sockets if os.access(path, os.W_OK)), _SYSTEM_SOCKET)}"


def for_engine(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables with which the SDK reaches that engine."""
    address = engine_address(environ)
    return {**environ, **({} if address.startswith("context ") else {"DOCKER_HOST": address})}
