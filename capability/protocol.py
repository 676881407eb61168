"""What a binder or a source of your own is written against. BINDERS.md is the guide; SPEC.md has the rules.

Of `Host`, only `settings.cache`, `settings.offline`, `settings.environ` and `secrets.add` are public.
"""

from capability._host import Host
from capability._model.binding import OPAQUE, Artifact, Authority, Binding, Contract
from capability._model.errors import CapabilityError, Unreachable
from capability._model.need import Need
from capability._model.ports import Candidate, Outcome, Runner, Source
from capability._model.receipt import Isolation
from capability._providers.native.runner import PythonFunction

__all__ = [
    "OPAQUE",
    "Artifact",
    "Authority",
    "Binding",
    "Candidate",
    "CapabilityError",
    "Contract",
    "Host",
    "Isolation",
    "Need",
    "Outcome",
    "PythonFunction",
    "Runner",
    "Source",
    "Unreachable",
]
