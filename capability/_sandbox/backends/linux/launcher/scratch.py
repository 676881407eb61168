"""A scratch folder on disk, where no file system bounds it: how much it holds, and removing it."""

import os
import stat

_LEAST_BYTES = 4096  # charged for each entry, which bounds their number too


class Hidden(Exception):
    """The guest holds something whose size cannot be seen."""


def held_bytes(folder: str, tasks: dict[int, list[str]], enough: int) -> int:
    """The size of the folder's files, and of deleted ones that these processes' threads keep. Raises Hidden.

    Counting stops once it passes `enough`.
    """
    deleted: dict[int, int] = {}
    mapped: set[int] = set()
    for process, threads in tasks.items():
        maps = b""
        for thread in threads:  # each may have descriptors of its own, and the first may have ended
            task = f"/proc/{process}/task/{thread}"
            try:
                maps = maps or _read(f"{task}/maps")
                deleted |= _deleted_files(task, folder)
            except (FileNotFoundError, ProcessLookupError):
                continue
            except OSError:
                raise Hidden from None
        if b" (deleted)\n" in maps:
            lines = (line for line in maps.splitlines() if line.endswith(b" (deleted)"))
            mapped |= {int(line.split()[4]) for line in lines if os.fsencode(folder) in line}
    total = sum(deleted.values())
    total += _named_bytes(folder, enough - total)
    if total <= enough and mapped - deleted.keys():
        raise Hidden
    return total


def remove_tree(folder: str) -> None:
    """Delete a dead guest's scratch folder, whatever modes and depth it gave to what is inside."""
    waiting = [folder]
    while waiting:
        current = waiting.pop()
        for entry in list(os.scandir(current)):
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry.path, 0o700)
                waiting.append(f"{folder}/{os.urandom(8).hex()}")
                os.rename(entry.path, waiting[-1])
            else:
                os.unlink(entry.path)
        if current != folder:
            os.rmdir(current)
    os.rmdir(folder)


def _deleted_files(task: str, folder: str) -> dict[int, int]:
    """Sizes by inode."""
    sizes = {}
    for descriptor in os.listdir(f"{task}/fd"):
        link = f"{task}/fd/{descriptor}"
        try:
            status = os.stat(link)
            if stat.S_ISSOCK(status.st_mode):
                # A descriptor that was sent and not yet received belongs to no process.
                if int(_read(f"{task}/fdinfo/{descriptor}").partition(b"scm_fds:")[2].partition(b"\n")[0] or 0):
                    raise Hidden
            elif not status.st_nlink and os.readlink(link).startswith(folder):
                sizes[status.st_ino] = _size(status)
        except FileNotFoundError:
            continue
    return sizes


def _named_bytes(folder: str, enough: int) -> int:
    total, seen, waiting = 0, set(), [folder]
    while waiting and total <= enough:
        try:
            entries = list(os.scandir(waiting.pop()))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            raise Hidden from None
        for entry in entries:
            try:
                status = entry.stat(follow_symlinks=False)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                raise Hidden from None
            total += _LEAST_BYTES if status.st_ino in seen else _size(status)
            seen.add(status.st_ino)
            if stat.S_ISDIR(status.st_mode):
                waiting.append(entry.path)
    return total


def _size(status: os.stat_result) -> int:
    return max(status.st_blocks * 512, _LEAST_BYTES)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()
