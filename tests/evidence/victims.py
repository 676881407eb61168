"""For each version on stdin, fork a process that binds it and calls it until killed.

Orphans come to this process, so it says `gone` only when everything that the victim started has ended.
"""

import contextlib
import ctypes
import os
import sys

import capability._resolve.acquisition  # noqa: F401
import capability_binders.pypi  # noqa: F401  # loaded ahead, so that kills land in real work and not in imports
from capability import Resolver

SET_CHILD_SUBREAPER = 36


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def work(version):
    say("pid", os.getpid())
    resolution = Resolver().need(
        "double",
        packages=[f"doubler=={version}"],
        symbol="double",
        input=[1],
        execute=True,
        approved=True,
        progress=say,
    )
    while True:
        assert resolution.result == 2, resolution
        say("acknowledged", resolution.receipt.receipt_id)
        resolution = resolution.ability.run([1])


ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
for line in sys.stdin:
    if not os.fork():
        try:
            work(line.strip())
        except BaseException as error:
            say("error", repr(error))
        os._exit(1)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    say("gone")
