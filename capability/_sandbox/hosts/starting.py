"""What gives a back end granted hosts. It asks nothing of one but a guest's standard streams."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from capability._model.errors import CapabilityError
from capability._sandbox.base import Launch
from capability._sandbox.process import Process

Start = TypeVar("Start", bound=Callable[[Any, Launch], Process])

_GUEST = Path(__file__).with_name("guest")


def with_hosts(start: Start) -> Start:
    """Have `Sandbox.start` put a program that has hosts behind the tunnel. It is confined just as one that has none."""

    @wraps(start)
    def starting(sandbox: object, launch: Launch) -> Process:
        if not (reach := launch.grants.hosts):
            return start(sandbox, launch)
        if launch.grants.network:
            raise CapabilityError("INVALID_GRANT", "Named hosts can't be enforced where the whole network is granted.")
        from capability._sandbox.hosts import certificates
        from capability._sandbox.hosts.tunnel import Tunnel

        authorities = certificates.bundle(reach.settings)
        program = _GUEST / ("tunnel.py" if launch.runtime == "python" else "tunnel.cjs")
        arguments, mounts = (program, authorities, *launch.arguments), (*launch.mounts, _GUEST, authorities)
        return Tunnel(start(sandbox, replace(launch, arguments=arguments, mounts=mounts)), reach)

    return cast(Start, starting)
