"""Read a plan from stdin, start its guest under confinement, and stay as the guest's supervisor.

Until the guest is executed, a failure is written to the report descriptor; its closing means that the guest runs.
"""

import _signal  # type: ignore[import-not-found]  # signal and socket import enum, which would double the start-up
import _socket
import marshal
import os
import sys

from . import confine
from .scratch import remove_tree
from .supervise import Supervisor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    Plan = dict[str, Any]

_ADOPT_ORPHANS = 36
_FAILED = 125


def main() -> "NoReturn":
    """Exit with the guest's status."""
    with open(0, "rb", buffering=0, closefd=False) as source:
        size, data = int.from_bytes(source.read(4)), b""
        while len(data) < size:
            data += source.read(size - len(data)) or sys.exit(_FAILED)
    plan = marshal.loads(data)
    os.set_inheritable(plan["report"], False)
    signals = _catch_signals()
    disk_scratch = "" if plan["own_root"] else plan["scratch"]
    try:
        _prepare(plan)
        ours, theirs = _socket.socketpair()
        guest = os.fork()
    except OSError as error:
        _fail(plan, error)
    if guest == 0:
        _become_guest(plan, theirs)
    theirs.close()
    for descriptor in (0, plan["report"]):
        os.close(descriptor)
    handed = ours.recvmsg(1, _socket.CMSG_SPACE(4))[1]
    listener = int.from_bytes(handed[0][2][:4], sys.byteorder) if handed else None
    if disk_scratch and plan["as_nobody"]:
        confine.use_files_as(confine.NOBODY)  # in a container, root may not look into another user's processes
    status = Supervisor(guest, plan, disk_scratch).run(signals, listener)
    if disk_scratch:
        if plan["as_nobody"]:
            confine.use_files_as(0)
        remove_tree(disk_scratch)
    os._exit(status)


def _catch_signals() -> int:
    """A descriptor that becomes readable when the guest ends or stops, or when we are told to end it."""
    readable, writable = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    _signal.set_wakeup_fd(writable)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
        _signal.signal(number, lambda *_: None)
    return readable


def _prepare(plan: "Plan") -> None:
    confine.call("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
    if plan["own_root"]:
        if not plan["as_nobody"]:
            confine.enter_user_namespace()
        confine.call("unshare", confine.NEW_PIDS)
    else:
        os.mkdir(plan["scratch"], 0o700)
        if plan["as_nobody"]:
            os.chown(plan["scratch"], confine.NOBODY, confine.NOBODY)


def _become_guest(plan: "Plan", supervisor: _socket.socket) -> "NoReturn":
    try:
        _signal.set_wakeup_fd(-1)
        os.setsid()
        os.nice(plan["nice"])
        _confine(plan)
        confine.die_with_parent()
        _filter_calls(plan, supervisor)
        os.execve(plan["command"][0], plan["command"], plan["variables"])
    except BaseException as error:
        _fail(plan, error)


def _confine(plan: "Plan") -> None:
    if plan["own_root"]:
        network = 0 if plan["network"] else confine.NEW_NETWORK
        confine.call("unshare", confine.NEW_MOUNTS | confine.NEW_IPC | confine.NEW_HOSTNAME | network)
        size = plan["bounds"]["scratch"]
        confine.enter_own_root(plan["binds"], plan["command"][0], plan["scratch"], size, plan["pivot_root"])
    os.chdir(plan["scratch"])
    paths = [(target, writable) for _, target, writable in plan["binds"]] + [(plan["scratch"], True)]
    # The first Landlock forbids every rename between folders, a high price where the mounts already confine.
    rules = None if plan["own_root"] and confine.landlock_version() < 2 else confine.landlock_rules(paths)
    if plan["as_nobody"]:
        # Only now: the mounts may lie in a private home. Processes are counted per user and namespace, never for root.
        confine.become_nobody()
        if plan["own_root"]:
            confine.call("unshare", confine.NEW_USERS)
    confine.drop_privileges()
    if rules is not None:
        confine.enforce_landlock(rules)
    confine.set_limits(plan["limits"])


def _filter_calls(plan: "Plan", supervisor: _socket.socket) -> None:
    if plan["supervised_filter"]:
        try:
            listener = confine.enforce_filter(plan["supervised_filter"], plan["seccomp"], listen=True)
        except OSError:  # a process can have one listener, and some container managers have taken it
            pass
        else:
            supervisor.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))])
            return
    confine.enforce_filter(plan["filter"], plan["seccomp"])


def _fail(plan: "Plan", error: BaseException) -> "NoReturn":
    reason = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else repr(error)
    os.write(plan["report"], reason.encode(errors="replace"))
    os._exit(_FAILED)
