"""Which effects, sources and packages are allowed, denied or need approval."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from capability._model import limits
from capability._model.allowance import Allowance
from capability._model.binding import Access, Binding
from capability._model.errors import CapabilityError
from capability._model.ports import Candidate

READS = ("filesystem.read", "environment.read", "database.read")
CHANGES = (
    *("filesystem.write", "network.connect", "git.commit", "git.push", "database.write"),
    *("process.spawn", "email.send", "secrets.read", "custom:*"),
)
_WRITES = frozenset({"filesystem.write", "git.commit", "git.push", "database.write", "email.send"})
LABELS = ("source:", "tool:", "access:", "package:", "license:", "out:", "host:")


@dataclass(frozen=True)
class Decision:
    """A policy's answer, with the reason for a denial."""

    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""


@dataclass(frozen=True)
class Policy:
    """Patterns name an effect or a label such as `source:billing`; a trailing `*` matches any ending."""

    allow: tuple[str, ...] = READS
    deny: tuple[str, ...] = ()
    require_approval: tuple[str, ...] = CHANGES
    beside: "Policy | None" = None  # another policy that must agree
    seconds: float = limits.SCRIPT_SECONDS  # the most that a binding may ask for
    memory_bytes: int = limits.SCRIPT_MEMORY_BYTES
    record: tuple[str, ...] = ()  # input fields that become labels
    approvers: tuple[str, ...] | None = None

    @property
    def recorded(self) -> tuple[str, ...]:
        """The input fields that either policy turns into labels."""
        return self.record + (self.beside.record if self.beside else ())

    @property
    def who_approves(self) -> tuple[str, ...] | None:
        """The only people who may approve, if either policy names any."""
        other = self.beside.approvers if self.beside else None
        if self.approvers is None or other is None:
            return self.approvers or other
        return tuple(name for name in self.approvers if name in other)

    def decide(self, effects: Sequence[str], own: Sequence[str] = (), inherited: Sequence[str] = ()) -> Decision:
        """Judge a run by its effects, its own labels, and the labels of what it depends on.

        A dependency's label can deny a run or make it ask, but never lets it through.
        """
        return strictest(policy._alone(effects, own, inherited) for policy in (self, self.beside) if policy)

    def decide_files(self, *, reads: bool, out: str | None) -> Decision:
        """Judge handing files in and out, which no rule on a tool or package allows."""
        decisions = [self.decide(["filesystem.read"])] if reads else []
        return strictest([*decisions, *([self.decide(["filesystem.write"], [f"out:{out}"])] if out else [])])

    def decide_host(self, host: str) -> Decision:
        """Judge a script's `HOST[:PORT]` or `*.DOMAIN`, which only a rule on hosts allows."""
        return strictest(policy._host_alone(host) for policy in (self, self.beside) if policy)

    def excess(self, wanted: Allowance) -> str | None:
        """In what a binding asks for more time or memory than it may have."""
        own = wanted.excess(self.seconds, self.memory_bytes)
        return own or (self.beside and self.beside.excess(wanted)) or None

    def check_sources(self, known: Callable[[], Collection[str]]) -> None:
        """Raise INVALID_CONFIG for a restriction that nearly spells one of these sources' names, and so misses it.

        One that is far from them all is for another set-up that shares the policy.
        """
        for pattern in self._restrictions("source:", "tool:"):
            name = pattern.partition(":")[2].partition("/")[0]
            if not any(covers([name], one) for one in known()):
                near = difflib.get_close_matches(name.rstrip("*"), known(), 1, cutoff=0.7)
                _refuse_near(pattern, [f"source:{one}" for one in near])

    def check_tools(self, provider: str, tools: Sequence[Candidate]) -> None:
        """Raise INVALID_CONFIG for a restriction on a provider's tool that matches none of those that it lists."""
        for pattern in self._restrictions(f"tool:{provider.lower()}/"):
            names = [f"tool:{tool.id}" for tool in tools]
            if not any(covers([pattern], name) for name in names):
                _refuse_near(pattern, difflib.get_close_matches(pattern, names, 1, cutoff=0))

    def _restrictions(self, *prefixes: str) -> list[str]:
        own = [pattern for pattern in self.deny + self.require_approval if pattern.startswith(prefixes)]
        return own + (self.beside._restrictions(*prefixes) if self.beside else [])

    def _host_alone(self, host: str) -> Decision:
        def rules(patterns: Sequence[str]) -> list[str]:
            return [pattern.removeprefix("host:").lower() for pattern in patterns if pattern.startswith("host:")]

        def meets(rule: str) -> bool:  # a rule on one name restricts the whole domain that holds it
            name, _, port = host.partition(":")  # a grant without a port includes the rule's
            return _takes_in(rule if port else rule.partition(":")[0], host) or _takes_in(name, rule)

        if any(map(meets, rules(self.deny))):
            return Decision("deny", f"the policy denies host:{host}")
        is_allowed = any(_takes_in(rule, host) for rule in rules(self.allow))
        return Decision("allow" if is_allowed and not any(map(meets, rules(self.require_approval))) else "ask")

    def _alone(self, effects: Sequence[str], own: Sequence[str], inherited: Sequence[str]) -> Decision:
        labels = [*own, *inherited]
        if denied := _first(effects, self.deny) or _first(labels, labels_among(self.deny)):
            return Decision("deny", f"the policy denies {denied}")
        for effect in effects:
            if not covers(self.allow + self.require_approval, effect):
                return Decision("deny", f"the policy does not list the effect {effect}")
        if _first(labels, labels_among(self.require_approval)):
            return Decision("ask")
        if _first(own, labels_among(self.allow)):
            return Decision("allow")
        return Decision("ask" if _first(effects, self.require_approval) else "allow")


def strictest(decisions: Iterable[Decision]) -> Decision:
    """The decision that lets the least happen."""
    return max(decisions, key=lambda one: ("allow", "ask", "deny").index(one.verdict), default=Decision("allow"))


def covers(patterns: Iterable[str], name: str) -> bool:
    """Whether any pattern matches a name."""
    name = name.lower()
    return any(name.startswith(p[:-1].lower()) if p.endswith("*") else name == p.lower() for p in patterns)


def access_of(binding: Binding) -> Access | None:
    """How a binding is classified. One that declares a write is no read, whatever it is called."""
    writes = not _WRITES.isdisjoint(binding.authority.effects)
    return "write" if writes and binding.contract.access == "read" else binding.contract.access


def labels(binding: Binding, kind: str) -> tuple[list[str], list[str]]:
    """What a policy can call a binding: its own labels, then those that can only restrict it.

    Those are its dependencies, its licences, its source's kind and the first part of its id. A script is no package,
    so all that it imports are dependencies.
    """
    artifacts, itself = (binding.artifacts[1:], 0) if binding.script else (binding.artifacts, 1)
    packages = [package_label(f"package:{artifact.name}") for artifact in artifacts]
    own = [f"source:{binding.source}", f"tool:{binding.contract.id}", *packages[:itself]]
    if access := access_of(binding):
        own.append(f"access:{access}")
    licences = []
    for artifact in artifacts:
        text = artifact.license or "unknown"
        terms = [term for term in re.split(r"[\s(),;]+", text) if term not in ("", "AND", "OR", "WITH")]
        licences += [f"license:{term}" for term in (text, *terms)]
    licences += [re.sub(r"(-only|-or-later|\+)$", "", licence) for licence in licences]
    origins = [kind, binding.contract.id.partition("/")[0]]
    origins += [artifact.name.partition(":")[0] for artifact in artifacts if binding.script]
    return own, [*packages[itself:], *licences, *(f"source:{origin}" for origin in origins)]


def _takes_in(outer: str, inner: str) -> bool:
    """Whether one host pattern holds all that another does. Without a port, it holds every port."""
    (name, _, port), (other, _, other_port) = outer.partition(":"), inner.partition(":")
    return port in ("", other_port) and (other.endswith(name[1:]) if name.startswith("*") else name == other)


def _refuse_near(pattern: str, near: Sequence[str]) -> None:
    if near:
        raise CapabilityError("INVALID_CONFIG", f"The policy's {pattern!r} can match nothing.", f"Is {near[0]} meant?")


def package_label(label: str) -> str:
    """The one spelling of a `package:` label."""
    return re.sub(r"[-_.]+", "-", label) if label.startswith("package:pypi:") else label  # PEP 503


def labels_among(patterns: Iterable[str]) -> list[str]:
    """The patterns that name something other than an effect."""
    return [pattern for pattern in patterns if pattern.startswith(LABELS)]


def _first(names: Iterable[str], patterns: Sequence[str]) -> str | None:
    return next((name for name in names if covers(patterns, name)), None) if patterns else None
