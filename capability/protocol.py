"""What a binder or a source of your own is written against. BINDERS.md is the guide; SPEC.md has the rules.

Of `Host`, `disk`, `json_values` and `limits`, only the members that BINDERS.md names are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from capability._host import Host
from capability._model import json_values, limits
from capability._model.binding import OPAQUE, Artifact, Authority, Binding, Contract, Schema
from capability._model.errors import CapabilityError, Unreachable, disk_error
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.numbers import as_double
from capability._model.ports import (
    Candidate,
    Content,
    Library,
    Operation,
    Outcome,
    Parameter,
    Prover,
    Releases,
    Runner,
    Source,
)
from capability._model.receipt import Isolation
from capability._model.text import clip, inert, summary, timestamp
from capability._system import disk
from capability._system.settings import Settings
from capability._system.watch import checkpoint, report

if TYPE_CHECKING:
    from capability._providers.python.runner import PythonFunction, PythonRunner
else:

    def __getattr__(name: str) -> object:
        """The runners load the sandbox, which finding and binding don't need."""
        if name not in ("PythonFunction", "PythonRunner"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("capability._providers.python.runner"), name)


__all__ = [
    "OPAQUE",
    "Artifact",
    "Authority",
    "Binding",
    "Candidate",
    "CapabilityError",
    "Content",
    "Contract",
    "Host",
    "Isolation",
    "Library",
    "Need",
    "Operation",
    "Outcome",
    "Parameter",
    "Prover",
    "PythonFunction",
    "PythonRunner",
    "Releases",
    "Runner",
    "Schema",
    "Settings",
    "Source",
    "Unreachable",
    "as_double",
    "checkpoint",
    "clip",
    "digest",
    "disk",
    "disk_error",
    "inert",
    "json_values",
    "limits",
    "report",
    "summary",
    "timestamp",
]
