"""Run foreign code under one profile, on Docker or on the embedded Linux back end. docs/security.md has the model."""

from capability._sandbox.base import SCRATCH_VARIABLES, Grants, Interpreter, Launch, Sandbox
from capability._sandbox.choice import choose_sandbox
from capability._sandbox.failures import limit_named, naming_limits, out_of_processor_time, outgrown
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
    "PythonWorker",
    "Region",
    "Sandbox",
    "choose_sandbox",
    "limit_named",
    "naming_limits",
    "out_of_processor_time",
    "outgrown",
    "too_much_output",
]
