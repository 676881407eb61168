"""Run foreign code under one profile, on Docker or on the embedded Linux back end. docs/security.md has the model."""

from capability._sandbox.base import SCRATCH_VARIABLES, Grants, Interpreter, Launch, Sandbox
from capability._sandbox.caller import PythonCaller, call_result
from capability._sandbox.choice import choose_sandbox
from capability._sandbox.failures import death, limit_named, naming_limits, outgrown, timed_out
from capability._sandbox.process import KILLED, Process, too_much_output
from capability._sandbox.region import Region
from capability._sandbox.worker import PythonWorker

__all__ = [
    "KILLED",
    "SCRATCH_VARIABLES",
    "Grants",
    "Interpreter",
    "Launch",
    "Process",
    "PythonCaller",
    "PythonWorker",
    "Region",
    "Sandbox",
    "call_result",
    "choose_sandbox",
    "death",
    "limit_named",
    "naming_limits",
    "outgrown",
    "timed_out",
    "too_much_output",
]
