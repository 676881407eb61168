"""The one way to call Python in a sandbox: the host's end of guest/handler.py, which reads plans as trees."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.ports import Outcome
from capability._model.text import clip
from capability._sandbox.base import GUEST_CODE, NO_GRANTS, Grants, Sandbox
from capability._sandbox.failures import naming_limits
from capability._sandbox.transfer import files_of
from capability._sandbox.worker import PythonWorker, Replies


class PythonCaller(PythonWorker):
    """A worker that has imported `modules`, and `functions` (each `module:name`), which must exist."""

    def __init__(
        self,
        sandbox: Sandbox,
        paths: Sequence[Path],
        verify: Callable[[], object],
        *,
        modules: Iterable[str] = (),
        functions: Iterable[str] = (),
        trials: bool = False,
        scripts: bool = False,
        grants: Grants = NO_GRANTS,
    ) -> None:
        setup = {"modules": sorted(modules), "functions": list(functions), "trials": trials, "scripts": scripts}
        super().__init__(sandbox, handler=GUEST_CODE, paths=paths, setup=setup, grants=grants, before_start=verify)

    def replies(self, calls: Sequence[dict[str, Any]]) -> Replies:
        """Make calls, each `{"tree", "args", "kwargs"}`, in one new fork. `call_result` reads each reply."""
        seconds, idle = limits.CALL_SECONDS * len(calls), limits.CALL_SECONDS if len(calls) > 1 else None
        request = {"calls": [call | {"chars": limits.OUTPUT_BYTES} for call in calls]}
        return self.ask(request, seconds=seconds, idle_seconds=idle)

    def outcome(self, label: str, call: dict[str, Any]) -> Outcome:
        """How one call ends. Raises EXECUTION_FAILED, INVALID_OUTPUT, or what `ask` raises."""
        with closing(self.replies([call])) as replies:
            answers = list(islice(replies, 2))
        return call_outcome(label, answers[0] if len(answers) == 1 else None, call.get("out"), plain="plain" in call)

    def result(self, label: str, call: dict[str, Any]) -> Any:
        """What one call returns."""
        return self.outcome(label, call).value

    def apply(
        self, function: str, label: str, args: list[Any], kwargs: dict[str, Any], out: str | None = None
    ) -> Outcome:
        """How a call of a plain function, `module:name`, ends. Errors name it by `label`."""
        module, _, name = function.partition(":")
        tree = {"call": {"module": module, "path": name}, "rest": True}
        return self.outcome(label, {"tree": tree, "args": args, "kwargs": kwargs, "plain": True, "out": out})


def call_outcome(label: str, reply: Any, out: str | None, *, plain: bool = False) -> Outcome:
    """`call_result`, with the files that a plan or a function wrote for `out`."""
    value, files = call_result(label, reply, plain=plain), files_of(reply) if out else {}
    if out and out.endswith("/"):
        return Outcome(value, files=files)
    if files and not plain:  # the file that a plan is told to write is its result
        return Outcome({"$bytes": next(iter(files.values()))})
    return Outcome(value, files=files or None)


@naming_limits()
def call_result(label: str, reply: Any, *, plain: bool = False) -> Any:
    """The value in a Python or Node guest's reply. Raises the failure that it reports instead."""
    reply = reply if isinstance(reply, dict) else {}
    if "value" in reply:
        return reply["value"]
    if "error" in reply:
        name, said = clip(str(reply["error"]), 100), clip(str(reply.get("message", "")), limits.ERROR_CHARS)
        cause = f"{label} raised {name}" + (f": {said}" if said else ".")
        details = {"exception": name} | ({"outside": True} if plain and reply.get("outside") else {})
        raise CapabilityError("EXECUTION_FAILED", cause, details=details)
    if "formless" in reply:
        cause = f"{label} returned {clip(str(reply['formless']), 200)}, which has no JSON form."
        remedy = "" if plain else "Give an example, or a --call that takes plain data from it."
        raise CapabilityError("INVALID_OUTPUT", cause, remedy)
    if "large" in reply:
        cause = f"{label} returned more than the limit of {limits.OUTPUT_BYTES // limits.MIB} MiB."
        raise CapabilityError("OUTPUT_TOO_LARGE", cause)
    raise CapabilityError("CRASHED", f"{label} ended without one result.")
