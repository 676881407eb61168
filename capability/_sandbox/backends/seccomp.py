"""The allow-list of system calls, and its two forms: a BPF program for the kernel and a profile for Docker."""

import errno
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from capability._sandbox.backends.syscalls import AUDIT_ARCHITECTURES, MACHINES, NUMBERS

_ALLOW, _ASK_SUPERVISOR, _FAIL, _KILL = 0x7FFF0000, 0x7FC00000, 0x00050000, 0x80000000
_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_WORD = 0xFFFFFFFF


class Rule(NamedTuple):
    """What happens to a call whose argument, under a mask, has a value. The default matches every call.

    `only` narrows it to calls in which another argument, by its position, has exactly a value.
    """

    argument: int = 0
    mask: int = 0
    value: int = 0
    action: int = _ALLOW
    only: tuple[int, int] | None = None

    def tests(self) -> list[tuple[int, int, int]]:
        """Each argument, mask and value that must match."""
        first = [(self.argument, self.mask, self.value)] if self.mask else []
        return first + ([(self.only[0], _WORD, self.only[1])] if self.only else [])


Rules = dict[str, list[Rule]]

_HARMLESS = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range dup dup2 dup3
    pipe pipe2 sendfile copy_file_range fadvise64 fsync fdatasync ftruncate flock
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir umask
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat creat
    brk munmap mremap mprotect madvise msync mincore membarrier pkey_alloc pkey_free pkey_mprotect
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2
    futex set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity sched_getparam
    sched_getscheduler sched_get_priority_max sched_get_priority_min getcpu getpriority
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack restart_syscall
    pause alarm getitimer setitimer clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times
    timerfd_create timerfd_settime timerfd_gettime
    getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getpgrp getpgid getsid capget
    getrlimit setrlimit getrusage uname sysinfo getrandom execve wait4 waitid exit exit_group
    sendto recvfrom sendmsg recvmsg shutdown getsockname getpeername getsockopt setsockopt
"""
_NETWORK = "connect bind listen accept accept4 sendmmsg recvmmsg"
# Landlock doesn't govern these, so they are safe only where every reachable file is the guest's own or read-only.
_WITH_OWN_ROOT = "chmod fchmod fchmodat utimensat truncate setsid setpgid"
_SIGNALS = "kill tkill tgkill"
# Programs carry on without these if the file system is said to lack them, but not if they are forbidden.
_UNSUPPORTED = "fallocate listxattr llistxattr flistxattr"
_NO_SUPPORT = 95  # Linux's EOPNOTSUPP

_CLONE_THREAD, _CLONE_PARENT, _CLONE_NAMESPACES = 0x10000, 0x8000, 0x7E020000
_MAP_SHARED, _MAP_ANONYMOUS, _MAP_GROWSDOWN = 0x1, 0x20, 0x100
_O_WRONLY, _O_RDWR, _O_TRUNC = 0o1, 0o2, 0o1000
_AF_UNIX, _AF_INET, _AF_INET6, _SOCK_STREAM = 1, 2, 10, 1
# TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_IOCTLS = (0x5401, 0x802C542A, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
# Duplicates, flags and record locks; not F_SETOWN, which sends signals, nor leases.
_FCNTLS = (0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030, 1032)
# Thread names, mapping names and questions about privileges.
_PRCTLS = (2, 3, 15, 16, 21, 23, 39, 0x53564D41)
_SET_DEATH_SIGNAL, _SET_DUMPABLE, _SIGKILL = 1, 4, 9


def allow_list(*, own_root: bool, counted_forks: bool, network: bool) -> Rules:
    """What a guest may call. The first matching rule decides; a call that none matches fails.

    `own_root`: the guest has its own file system and process ids. `counted_forks`: the kernel bounds its processes.
    Where either is missing, the supervisor is asked about each signal or fork.
    """
    fork = _ALLOW if counted_forks else _ASK_SUPERVISOR
    cloning = _CLONE_THREAD | _CLONE_PARENT | _CLONE_NAMESPACES
    rules: Rules = {name: [Rule()] for name in _HARMLESS.split()}
    rules |= {name: [Rule()] if network else [] for name in _NETWORK.split()}
    rules |= {name: [Rule()] if own_root else [] for name in _WITH_OWN_ROOT.split()}
    rules |= {name: [Rule(action=_ALLOW if own_root else _ASK_SUPERVISOR)] for name in _SIGNALS.split()}
    rules |= {name: [Rule(action=_FAIL | _NO_SUPPORT)] for name in _UNSUPPORTED.split()}
    return rules | {
        "clone": [Rule(0, cloning, _CLONE_THREAD), Rule(0, cloning, 0, fork)],
        "fork": [Rule(action=fork)],
        "vfork": [Rule(action=fork)],
        # Shared anonymous memory and stack-like mappings escape RLIMIT_DATA, and the first outlives a fork's call.
        "mmap": [Rule(3, _MAP_GROWSDOWN | _MAP_SHARED, 0), Rule(3, _MAP_GROWSDOWN | _MAP_ANONYMOUS, 0)],
        "open": _no_truncating_reads(1),
        "openat": _no_truncating_reads(2),
        "ioctl": _one_of(1, *_IOCTLS),
        "fcntl": _one_of(1, *_FCNTLS),
        "prctl": [
            *_one_of(0, *_PRCTLS),
            Rule(0, _WORD, _SET_DEATH_SIGNAL, only=(1, _SIGKILL)),  # it can be set, but not undone
            # A process that is not dumpable hides its open files from the supervisor, which must count them.
            *(_one_of(0, _SET_DUMPABLE) if own_root else ()),
        ],
        "prlimit64": _one_of(0, 0),
        "socket": _one_of(0, _AF_INET, _AF_INET6) if network else [],
        # A datagram pair can send to any socket that has a path, and another family reaches its own kernel code.
        "socketpair": [Rule(1, 0xF, _SOCK_STREAM, only=(0, _AF_UNIX))],
    }


def _one_of(argument: int, *values: int) -> list[Rule]:
    return [Rule(argument, _WORD, value) for value in values]


def _no_truncating_reads(flags: int) -> list[Rule]:
    """Before its third version, Landlock lets O_RDONLY | O_TRUNC empty a file that may only be read."""
    return [Rule(flags, _O_TRUNC, 0), Rule(flags, 0o3, _O_WRONLY), Rule(flags, 0o3, _O_RDWR)]


def number(name: str, machine: str) -> int | None:
    """A system call's number on a machine."""
    return NUMBERS[name][MACHINES.index(machine)]


def program(rules: Mapping[str, list[Rule]], machine: str, *, supervised: bool = True) -> bytes:
    """Compile the rules to classic BPF. Unless `supervised`, what the supervisor would be asked about fails."""
    refuse = _FAIL | errno.EPERM
    architecture = AUDIT_ARCHITECTURES[MACHINES.index(machine)]
    code = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, _KILL), (_LOAD, 0, 0, 0)]
    for name, choices in rules.items():
        if (call := number(name, machine)) is None:
            continue
        block = []
        for rule in choices:
            asked_in_vain = rule.action == _ASK_SUPERVISOR and not supervised
            steps = [(_RETURN, 0, 0, refuse if asked_in_vain else rule.action)]
            for argument, mask, value in rule.tests():
                loading = [(_LOAD, 0, 0, 16 + 8 * argument), (_AND, 0, 0, mask)]
                steps = [*loading, (_JUMP_IF_EQUAL, 0, len(steps), value), *steps]
            block += steps
        if not choices or choices[-1].tests():
            block.append((_RETURN, 0, 0, refuse))
        code += [(_JUMP_IF_EQUAL, 0, len(block), call), *block]
    # ENOSYS makes C libraries fall back on older calls, as from clone3 to clone. x32 numbers end here too.
    code.append((_RETURN, 0, 0, _FAIL | errno.ENOSYS))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in code)


def docker_profile(*, network: bool) -> dict[str, Any]:
    """The same allow-list in the JSON form that an engine takes."""
    calls: list[dict[str, Any]] = [{"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38}]  # Linux's ENOSYS
    # runc 1.3.3 calls this after it has installed the filter. It opens nothing that `openat` could not.
    calls.append({"names": ["openat2"], "action": "SCMP_ACT_ALLOW"})
    for name, choices in allow_list(own_root=True, counted_forks=True, network=network).items():
        for rule in choices:
            tests = [
                {"index": argument, "op": "SCMP_CMP_MASKED_EQ", "value": mask, "valueTwo": value}
                for argument, mask, value in rule.tests()
            ]
            refusal = {} if rule.action == _ALLOW else {"action": "SCMP_ACT_ERRNO", "errnoRet": rule.action - _FAIL}
            calls.append({"names": [name], "action": "SCMP_ACT_ALLOW", "args": tests} | refusal)
    return {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": calls}
