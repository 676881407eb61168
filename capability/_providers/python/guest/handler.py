"""The worker's entry points: `setup` runs once, and `handle` in a new fork for each request."""

import contextlib
import importlib
import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .evaluation import Evaluation, ScriptFailed, message

if TYPE_CHECKING:
    from capability._sandbox.guest import values
else:
    from . import values  # the sandbox puts its own guest modules in this package


REHEARSAL = {
    "calls": [
        {"tree": {"call": {"module": "builtins", "path": "str"}, "rest": True}, "args": ["a"], "kwargs": {}, "chars": 9}
    ]
}


def setup(wanted: dict[str, Any]) -> None:
    """Import modules ahead of their use. One that fails does so again, and is reported, in the call that needs it."""
    warnings.simplefilter("ignore")
    if wanted["trials"]:  # otherwise left out, since a smaller worker starts and forks faster
        importlib.import_module(".trials", __package__)
    for module in wanted["modules"]:
        with contextlib.suppress(Exception, SystemExit):
            importlib.import_module(module)


def handle(request: dict[str, Any], emit: Callable[[Any], None]) -> None:
    """Answer a batch of trials, or run plans for real."""
    process = os.getpid()

    def answer(reply: Any) -> None:
        if os.getpid() != process:  # the package forked, and its child came back here
            os._exit(0)
        emit(reply)

    if "attempts" in request:
        from . import trials

        trials.run(request, answer)
    else:
        for one in request["calls"]:
            answer(_call(one))


def _call(request: dict[str, Any]) -> dict[str, Any]:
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
        return {"error": type(error).__name__, "message": message(error, 2000)}
