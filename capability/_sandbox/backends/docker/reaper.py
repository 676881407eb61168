"""Remove an owner's containers once it has died, however it died. An engine would leave them running.

Arguments: the owner's process id, its containers' label, then the folders to import from.
"""

import os
import select
import sys
import time

# A container whose creation was under way at the owner's death appears a little later.
_PAUSES_SECONDS = (0, 0.5, 2)


def main() -> None:
    """Sleep, having imported nothing costly, until stdin closes or the parent changes."""
    owner, label, *folders = sys.argv[1:]
    while os.getppid() == int(owner) and not select.select([0], [], [], 0.5)[0]:
        pass
    sys.path += folders
    import contextlib

    import docker

    api = docker.from_env().api
    for pause in _PAUSES_SECONDS:
        time.sleep(pause)
        for container in api.containers(all=True, filters={"label": label}):
            with contextlib.suppress(docker.errors.APIError):  # it is being removed already
                api.remove_container(container["Id"], force=True, v=True)


if __name__ == "__main__":
    main()
