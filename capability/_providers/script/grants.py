"""What a script's sandbox is given for its header."""

from capability._host import Host
from capability._providers.script.header import Header
from capability._sandbox import Reach


def reach_of(host: Host, header: Header) -> Reach | None:
    """Its hosts, if it lists any. Such a script runs in a process that serves no other."""
    return Reach(header.hosts, host.settings, "the script's header") if header.hosts else None
