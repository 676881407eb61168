"""Our own programs that need the sandbox's interpreter. They run there, and run no package's code."""

import time
from collections.abc import Sequence
from pathlib import Path

from capability.protocol import CapabilityError, Host, limits


def run_program(host: Host, name: str, arguments: Sequence[str | Path]) -> bytes:
    """What a program in this folder prints. Folders among the arguments are mounted read-only."""
    from capability._sandbox import Launch

    folder = Path(__file__).parent
    mounts = [folder, *(argument for argument in arguments if isinstance(argument, Path))]
    deadline = time.monotonic() + limits.WORKER_START_SECONDS
    with host.sandbox.start(Launch("python", [folder / f"{name}.py", *arguments], mounts)) as process:
        process.close_input()
        output = b"".join(iter(lambda: process.read(deadline), b""))
        if process.wait(deadline):
            cause = f"The sandbox's Python failed to run {name}: {process.last_words()}"
            raise CapabilityError("CRASHED", cause, "Run `cap doctor`.")
    return output
