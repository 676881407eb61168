"""What a script's header asks for, as the gate judges it and an approver sees it. It is always read from the text."""

from typing import TYPE_CHECKING

from capability._model import limits
from capability._model.allowance import Allowance
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.policy import Decision, Policy, strictest

if TYPE_CHECKING:
    from capability._providers.script.header import Header


def faults(binding: Binding) -> list[str]:
    """How a script's binding misstates its text."""
    if not binding.script:
        return []
    from capability._providers.script.bindings import fault

    try:
        return list(filter(None, [fault(binding)]))
    except CapabilityError as error:
        return [error.message]


def hosts(binding: Binding) -> tuple[str, ...]:
    """Those that a binding's script lists, or else the grants in its details, as a native capability has them."""
    if header := _header(binding):
        return header.hosts
    grants = binding.details.get("grants")
    return tuple(map(str, grants.get("hosts") or ())) if isinstance(grants, dict) else ()


def tools(binding: Binding) -> tuple[str, ...]:
    """Those that a binding's script may call."""
    return header.tools if (header := _header(binding)) else ()


def decide(policy: Policy, binding: Binding) -> Decision:
    """Each host needs a rule of its own or an approval. A denied tool denies the script; others are judged per call."""
    uses = (policy.decide((), (), [f"tool:{tool}", f"source:{tool.partition('/')[0]}"]) for tool in tools(binding))
    return strictest([*map(policy.decide_host, hosts(binding)), *(one for one in uses if one.verdict == "deny")])


def allowance(binding: Binding) -> Allowance:
    """The time and memory that a binding's script asks for; for any other binding, the usual."""
    return Allowance.asking(header.seconds, header.memory_bytes) if (header := _header(binding)) else Allowance()


def described(binding: Binding) -> tuple[str, ...] | None:
    """A script's grants, in words."""
    if not (header := _header(binding)):
        return None
    most = allowance(binding)
    return (
        f"tools: {', '.join(header.tools) or 'none'}",
        f"hosts: {', '.join(header.hosts) or 'none'}",
        f"at most {most.seconds:g} seconds and {most.memory_bytes // limits.MIB} MiB of memory",
    )


def _header(binding: Binding) -> "Header | None":
    if not binding.script:
        return None
    from capability._providers.script.header import header_of

    return header_of(binding.script)
