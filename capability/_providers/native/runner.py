"""Calling a Python function in a sandbox, with any input that a function takes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from capability._host import Host
from capability._model import json_values, limits
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.ports import Outcome
from capability._model.receipt import Isolation
from capability._model.text import clip
from capability._sandbox import Grants, PythonWorker
from capability._sandbox.failures import naming_limits

_GUEST = Path(__file__).with_name("guest")


class Functions:
    """A warm worker that has imported some functions, each named `module:name` under a role."""

    def __init__(
        self,
        host: Host,
        paths: Sequence[Path],
        functions: Mapping[str, str],
        grants: Grants,
        verify: Callable[[], object],
    ) -> None:
        self._worker = PythonWorker(
            host.sandbox, handler=_GUEST, paths=paths, setup=dict(functions), grants=grants, before_start=verify
        )

    @property
    def isolation(self) -> Isolation:
        """Where calls run."""
        return self._worker.isolation

    @naming_limits()
    def call(self, role: str, label: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """One call in a new fork. Raises EXECUTION_FAILED, INVALID_OUTPUT, or what the sandbox raises."""
        request = {"role": role, "args": args, "kwargs": kwargs, "chars": limits.OUTPUT_BYTES}
        with closing(self._worker.ask(request, seconds=limits.CALL_SECONDS)) as replies:
            answers = [reply for _, reply in zip(range(2), replies, strict=False)]
        reply = answers[0] if len(answers) == 1 and isinstance(answers[0], dict) else {}
        if "value" in reply:
            return reply["value"]
        said = clip(str(reply.get("message", "")), limits.ERROR_CHARS)
        if "raised" in reply:
            name = clip(str(reply["raised"]), 100)
            details = {"exception": name} | ({"outside": True} if reply.get("outside") else {})
            raise CapabilityError(
                "EXECUTION_FAILED", f"{label} raised {name}{': ' if said else '.'}{said}", details=details
            )
        if "formless" in reply:
            raise CapabilityError("INVALID_OUTPUT", f"{label} returned {said}, which has no JSON form.")
        if "large" in reply:
            cause = f"{label} returned more than the limit of {limits.OUTPUT_BYTES // limits.MIB} MiB."
            raise CapabilityError("OUTPUT_TOO_LARGE", cause)
        raise CapabilityError("CRASHED", f"{label} ended without one result.")

    def close(self) -> None:
        """End the worker."""
        self._worker.close()


class PythonFunction:
    """A Runner for one function, `module:name`, in a sandbox with no network and none of the user's files.

    `folder` is all that it can import besides the standard library. `verify` is called before any process starts,
    and raises CapabilityError if the folder no longer holds the bytes that were bound.
    """

    def __init__(self, host: Host, folder: Path, function: str, *, verify: Callable[[], object]) -> None:
        verify()
        self._functions = Functions(host, [folder], {"run": function}, Grants(), verify)

    @property
    def isolation(self) -> Isolation:
        """Where calls run."""
        return self._functions.isolation

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        """Run once, reading the input as a function's arguments."""
        return Outcome(self._functions.call("run", binding.call, *json_values.arguments(input)))

    def close(self) -> None:
        """End the worker."""
        self._functions.close()
