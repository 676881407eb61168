"""The kernel's means of confinement, applied to this process. Every failure is an OSError that names the step."""

import ctypes
import os
import resource

NEW_MOUNTS, NEW_HOSTNAME, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
NOBODY = 65534

_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC = 1, 2, 4, 8
_REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 32, 0x1000, 0x4000, 0x40000
_DETACH = 2
_SET_DEATH_SIGNAL, _DROP_BOUND, _NO_NEW_PRIVILEGES = 1, 24, 38

_LANDLOCK_CREATE, _LANDLOCK_ADD, _LANDLOCK_RESTRICT = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _REFER, _TRUNCATE = 1, 2, 4, 8, 1 << 13, 1 << 14
_REMOVE, _MAKE_FOLDER, _MAKE_FILE, _MAKE_LINK = 3 << 4, 1 << 7, 1 << 8, 1 << 12
_READING = _EXECUTE | _READ_FILE | _READ_FOLDER
_WRITING = (_READING ^ _EXECUTE) | _WRITE_FILE | _REMOVE | _MAKE_FOLDER | _MAKE_FILE | _MAKE_LINK | _REFER | _TRUNCATE
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object, step: str = "") -> int:
    """Call the C library. Integers go as longs, because variadic functions read whole registers."""
    converted = (
        ctypes.c_long(item) if isinstance(item, int) else os.fsencode(item) if isinstance(item, str) else item
        for item in arguments
    )
    result: int = getattr(_libc, function)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), step or function)
    return result


def words(*values: int) -> "ctypes.Array[ctypes.c_uint64]":
    """A C structure of 64-bit fields."""
    return (ctypes.c_uint64 * len(values))(*values)


def enter_user_namespace() -> None:
    """Gain the right to make the other namespaces, as a user who appears to be nobody."""
    maps = {"setgroups": "deny", "uid_map": f"{NOBODY} {os.geteuid()} 1", "gid_map": f"{NOBODY} {os.getegid()} 1"}
    call("unshare", NEW_USERS)
    for name, content in maps.items():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(content.encode())


def enter_own_root(
    binds: list[tuple[str, str, bool]], executable: str, scratch: str, scratch_bytes: int, pivot_root: int
) -> None:
    """Replace the file system with an empty, read-only one that holds only the binds (source, target, writable)."""
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
    # Opened first, because the new root is built over a folder in which some of them lie.
    sources = [os.open(source, os.O_PATH) for source, _, _ in binds]
    root = "/dev"
    call("mount", "tmpfs", root, "tmpfs", _NO_SUID | _NO_DEVICES, "mode=755")
    umask = os.umask(0o022)
    for source, (_, target, writable) in zip(sources, binds, strict=True):
        _bind(f"/proc/self/fd/{source}", root + target, writable)
        os.close(source)
    os.makedirs(root + scratch)
    options = f"mode=1777,size={scratch_bytes},nr_inodes=65536"
    call("mount", "tmpfs", root + scratch, "tmpfs", _NO_SUID | _NO_DEVICES | _NO_EXEC, options)
    os.symlink(scratch, root + "/dev/shm")  # where the C library keeps semaphores and shared memory
    # There is no /proc, but the loader reads this link to find libraries that lie beside the interpreter.
    os.makedirs(root + "/proc/self")
    os.symlink(executable, root + "/proc/self/exe")
    os.umask(umask)
    os.chdir(root)
    call("syscall", pivot_root, ".", ".", step="pivot_root")
    call("umount2", ".", _DETACH)
    call("mount", None, "/", None, _REMOUNT | _BIND | _READ_ONLY | _NO_SUID | _NO_DEVICES, None)
    call("sethostname", "sandbox", len("sandbox"))


def _bind(source: str, target: str, writable: bool) -> None:
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.close(os.open(target, os.O_CREAT))
    call("mount", source, target, None, _BIND | _RECURSIVE, None, step=f"mount {target}")
    # A user namespace may not clear these flags. Devices stay writable on a read-only mount.
    flags = _REMOUNT | _BIND | _NO_SUID | os.statvfs(target).f_flag & (_READ_ONLY | _NO_DEVICES | _NO_EXEC)
    changeable = writable and (os.path.isdir(target) or os.path.isfile(target))
    for point in (target, *_mounts_below(target)):
        kept = os.statvfs(point).f_flag & (_READ_ONLY | _NO_DEVICES | _NO_EXEC)
        call("mount", None, point, None, flags | kept | (0 if changeable else _READ_ONLY), None, step=f"seal {point}")


def _mounts_below(folder: str) -> list[str]:
    if not os.path.isdir(folder):
        return []
    with open("/proc/self/mountinfo", "rb") as file:
        points = [line.split()[4].replace(b"\\040", b" ") for line in file]
    return [path for path in map(os.fsdecode, points) if path.startswith(folder + "/") and os.path.exists(path)]


def become_nobody() -> None:
    """Stop being root."""
    os.setgroups([])
    os.setresgid(NOBODY, NOBODY, NOBODY)
    os.setresuid(NOBODY, NOBODY, NOBODY)


def use_files_as(user: int) -> None:
    """As root, have access to files judged as this user's and group's."""
    call("setfsgid", user)
    call("setfsuid", user)


def drop_privileges() -> None:
    """Give up every capability, for good: with no new privileges, not even uid 0 regains one by exec."""
    capability = 0
    while _libc.prctl(*map(ctypes.c_long, (_DROP_BOUND, capability, 0, 0, 0))) == 0:
        capability += 1
    call("capset", words(0x20080522), words(0, 0, 0))
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)


def die_with_parent() -> None:
    """Have the kernel kill this process when the supervisor ends. A change of user undoes it, so it comes late."""
    call("prctl", _SET_DEATH_SIGNAL, 9, 0, 0, 0)


def set_limits(limits: dict[str, int]) -> None:
    """Lower resource limits beyond raising."""
    for name, value in limits.items():
        which = getattr(resource, f"RLIMIT_{name.upper()}")
        ceiling = resource.getrlimit(which)[1]
        hard = value + (name == "cpu")  # a second's grace, so that SIGXCPU names the cause before SIGKILL comes
        hard = hard if ceiling == resource.RLIM_INFINITY else min(hard, ceiling)
        resource.setrlimit(which, (min(value, hard), hard))


def landlock_version() -> int:
    """The version of the kernel's Landlock interface, or 0."""
    try:
        return call("syscall", _LANDLOCK_CREATE, None, 0, 1)
    except OSError:
        return 0


def landlock_rules(paths: list[tuple[str, bool]]) -> int:
    """A rule set that allows these paths (path, writable) and no others."""
    version = call("syscall", _LANDLOCK_CREATE, None, 0, 1, step="Landlock")
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    scopes = 0b11 if version >= 6 else 0  # abstract sockets and signals
    rules = call("syscall", _LANDLOCK_CREATE, words(handled, 0, scopes), 24, 0, step="Landlock")
    for path, writable in paths:
        rights = (_WRITING if writable else _READING) & handled & (-1 if os.path.isdir(path) else _FOR_FILES)
        descriptor = os.open(path, os.O_PATH)
        call("syscall", _LANDLOCK_ADD, rules, 1, words(rights, descriptor), 0, step=f"Landlock on {path}")
        os.close(descriptor)
    return rules


def enforce_landlock(rules: int) -> None:
    """Confine this process to a rule set."""
    call("syscall", _LANDLOCK_RESTRICT, rules, 0, step="Landlock")
    os.close(rules)


def enforce_filter(program: bytes, seccomp: int, *, listen: bool = False) -> int:
    """Install a seccomp filter. With `listen`, return the descriptor on which its questions arrive."""
    code = ctypes.create_string_buffer(program)
    header = words(len(program) // 8, ctypes.addressof(code))
    return call("syscall", seccomp, 1, 8 if listen else 0, header, step="seccomp")
