"""The worker's entry points: `setup` runs once, and `handle` in a new fork for each request."""

import contextlib
import importlib
import os
import warnings
from collections.abc import Callable
from typing import Any

from . import values
from .evaluation import Evaluation, ScriptFailed, message, resolve

REHEARSAL = {
    "calls": [
        {"tree": {"call": {"module": "builtins", "path": "str"}, "rest": True}, "args": ["a"], "kwargs": {}, "chars": 9}
    ]
}


def setup(wanted: dict[str, Any]) -> None:
    """Import `functions`, which must exist, and `modules`, whose failure the call that needs one will report."""
    warnings.simplefilter("ignore")
    if wanted["trials"]:  # otherwise left out, since a smaller worker starts and forks faster
        importlib.import_module(".trials", __package__)
    if wanted["scripts"]:
        importlib.import_module(".script", __package__)
    for target in wanted["functions"]:
        if not callable(resolve(*target.partition(":")[::2])):
            raise TypeError(f"{target} is not a function")
    for module in wanted["modules"]:
        with contextlib.suppress(Exception, SystemExit):
            importlib.import_module(module)


def handle(request: dict[str, Any], emit: Callable[[Any], None]) -> None:
    """Answer a batch of trials, or make calls for real."""
    if "attempts" in request:
        from . import trials

        trials.run(request, emit)
    else:
        for one in request["calls"]:
            emit(_call(one))


def _call(request: dict[str, Any]) -> dict[str, Any]:
    if "text" in request:
        from . import script

        return script.call(request)
    try:
        return {"value": values.Encoder(request["chars"]).encode(Evaluation(request).result(request["tree"]))}
    except MemoryError:
        raise
    except values.NoForm as error:
        return {"formless": str(error)}
    except values.TooLarge:
        return {"large": True}
    except SystemExit as stop:
        return {"error": "SystemExit", "message": f"it ended the process with {stop.code!r} instead of returning"}
    except ScriptFailed as error:
        return {"error": "SystemExit", "message": message(error, 2000)}
    except BaseException as error:
        outside = "plain" in request and _reached_outside(error)
        return {"error": type(error).__name__, "message": message(error, 2000), "outside": outside}


def _reached_outside(error: BaseException | None) -> bool:
    """Whether a failure began with a file, a socket or a variable, which a grant might have supplied."""
    for _ in range(20):
        if error is None or isinstance(error, OSError):
            break
        name = str(error.args[0]) if isinstance(error, KeyError) and error.args else ""
        if name.isupper() and name not in os.environ:
            return True
        error = error.__cause__ or error.__context__
    return isinstance(error, OSError)
