"""Run foreign code under one profile, on Docker or on the embedded Linux back end. docs/security.md has the model."""

from capability._model.allowance import Allowance, current_allowance
from capability._model.held import Held, held_in
from capability._sandbox.base import GUEST_CODE, SCRATCH_VARIABLES, Grants, Interpreter, Launch, Sandbox
from capability._sandbox.caller import PythonCaller, call_outcome, call_result
from capability._sandbox.choice import choose_sandbox
from capability._sandbox.failures import death, limit_named, naming_limits, outgrown, timed_out
from capability._sandbox.piped import Piped
from capability._sandbox.process import KILLED, Process, too_much_output
from capability._sandbox.reach import Reach
from capability._sandbox.region import Region
from capability._sandbox.transfer import Inbox, Written, files_of
from capability._sandbox.worker import PythonWorker
from capability._system.holding import hold, lay_out, pieces_of, private_root

__all__ = [
    "GUEST_CODE",
    "KILLED",
    "SCRATCH_VARIABLES",
    "Allowance",
    "Grants",
    "Held",
    "Inbox",
    "Interpreter",
    "Launch",
    "Piped",
    "Process",
    "PythonCaller",
    "PythonWorker",
    "Reach",
    "Region",
    "Sandbox",
    "Written",
    "call_outcome",
    "call_result",
    "choose_sandbox",
    "current_allowance",
    "death",
    "files_of",
    "held_in",
    "hold",
    "lay_out",
    "limit_named",
    "naming_limits",
    "outgrown",
    "pieces_of",
    "private_root",
    "timed_out",
    "too_much_output",
]
