"""Runs inside the sandbox: become one of a package's commands, with the real standard streams.

Arguments: the folders to import from, `--`, the command's name, its `module:function`, and its own arguments.
"""

import importlib
import os
import sys
from functools import reduce

_PACKAGE = "_capability_handler"


def main() -> None:
    """Exit as the command does."""
    divide = sys.argv.index("--")
    paths, (name, target, *args) = sys.argv[1:divide], sys.argv[divide + 1 :]
    package = sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
    package.__path__ = [__file__.rpartition("/")[0]]
    importlib.import_module(f"{_PACKAGE}.comforts").provide(paths, landlock=os.getpid() != 1)
    sys.path += paths
    sys.argv[:] = [name, *args]
    vars(importlib.import_module("builtins")).update(exit=sys.exit, quit=sys.exit)  # `site` would have added them
    module, _, function = target.partition(":")
    command: object = reduce(getattr, function.split("."), importlib.import_module(module))
    assert callable(command)
    sys.exit(command())


if __name__ == "__main__":
    main()
