"""Best-first search over chains, on one input. What a trial returns decides which steps follow it, and how soon."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from capability._model import json_values
from capability._model.need import Example
from capability._model.ports import Operation
from capability._plans import tree as trees
from capability._proof import last_steps
from capability._proof.expected_answer import described
from capability._proof.next_steps import NextStep, NextSteps
from capability._proof.steps import Chain
from capability._proof.trial_protocol import TrialReply

_STEPS = 3
_OPTIONS = 2
_SECONDS = ((1.5, 4.0), (4.0, 1.0), (math.inf, 0.3))  # up to a cost, the processor time that a trial gets
_LISTINGS_PER_TRIAL = 40
_WAITING = 20_000  # steps that are kept, at over 1 KB each; the largest budget of trials ends before the dearer ones


class Tried(NamedTuple):
    """A chain, what it gave, and how far into the search it came."""

    chain: Chain
    reply: TrialReply
    cost: float


def _allowed(cost: float) -> float:
    return next(seconds for limit, seconds in _SECONDS if cost <= limit)


class Explorer:
    """With an example, it steers towards that output. Without one, it lists what the likeliest chains return."""

    def __init__(self, next_steps: NextSteps, starters: Sequence[Operation], example: Example | None) -> None:
        self._next_steps, self._tester, self._example = next_steps, next_steps.tester, example
        self._frontier: list[tuple[float, int, Any]] = []
        self._order = count()
        self._seen: set[str] = set()
        self._results: Counter[object] = Counter()
        self._classes: dict[str, int] = {}
        self._overran: Counter[str] = Counter()
        self._push(0, next_steps.openings(starters))
        self._tester.start()

    @property
    def is_open(self) -> bool:
        """Whether any step is left to try."""
        return bool(self._frontier)

    def wave(self, size: int, seconds: float, longest: float = math.inf) -> list[Tried]:
        """Try the next chains, each for at most `longest`, until the tester has used `seconds`.

        Return those that read every argument.
        """
        pending, complete = self._next(size), []
        while pending and self._tester.seconds < seconds and not self._tester.is_late:
            attempts = [(chain.tree, min(_allowed(cost), longest)) for cost, chain in pending]
            replies = []
            for reply in self._tester.stream(attempts, self._next_steps.input):
                replies.append(reply)
                if self._tester.seconds > seconds or self._tester.is_late:
                    break
            for (cost, chain), reply in zip(pending, replies, strict=False):
                tried = Tried(chain.awaiting() if reply.awaited else chain, reply, cost)
                self._overran[chain.operations[-1].symbol] += reply.overran
                self._follow(tried)
                complete += [tried] if chain.is_complete else []
            pending = [(cost, chain) for cost, chain in pending[len(replies) :] if not self._hangs(chain)]
        return complete

    def refine(self, tried: Tried) -> None:
        """Look for options that mend a chain which fits this example and fails another."""
        if tried.chain.options < _OPTIONS:
            self._defer(0.8 * tried.cost + 1.5 + 2 * tried.chain.options, self._next_steps.options, tried.chain)

    def _next(self, size: int) -> list[tuple[float, Chain]]:
        chains: list[tuple[float, Chain]] = []
        for _ in range(size * _LISTINGS_PER_TRIAL):
            if not self._frontier or len(chains) == size or self._tester.is_late:
                break
            cost, _, move = heapq.heappop(self._frontier)
            if not isinstance(move, Chain):
                self._push(cost, move())
            elif (key := repr(move.tree)) not in self._seen and not self._hangs(move):
                self._seen.add(key)
                chains.append((cost, move))
        return chains

    def _hangs(self, chain: Chain) -> bool:
        return bool(self._overran[chain.operations[-1].symbol])

    def _push(self, base: float, next_steps: Iterable[NextStep]) -> None:
        for cost, move in next_steps:
            heapq.heappush(self._frontier, (base + cost, next(self._order), move))
        if len(self._frontier) > 1.5 * _WAITING:
            self._frontier = sorted(self._frontier)[:_WAITING]

    def _defer(self, cost: float, next_steps: Any, *args: Any, **kwargs: Any) -> None:
        self._push(cost, [(0, partial(next_steps, *args, **kwargs))])

    def _follow(self, tried: Tried) -> None:
        chain, reply, cost = tried
        if reply.failed:
            refused = reply.error and not reply.error.startswith(("TypeError", "AttributeError", "Import"))
            if self._example and refused and chain.is_complete and not chain.options:
                self._defer(1.2 * cost + 4, self._next_steps.options, chain)
            elif self._example and not (chain.is_complete or chain.options):  # an object may have to be set up
                self._defer(1.2 * cost + 3, self._next_steps.options, chain, only_asked=True)
            return
        if self.fits(tried) and not chain.options:  # an option that the intent asks for may not show in the examples
            self._defer(cost, self._next_steps.options, chain, only_asked=True)
        if trees.writes(chain.tree) or self.fits(tried):
            return
        # Many chains give one same result, and many objects are of one class: each repeat is less worth following.
        content = hash(json_values.dumps(reply.value)) if reply.has_value else reply.text
        repeats = self._count((chain.unused, reply.type, content))
        novelty = 2.5 * math.log2(1 + repeats) + 1.2 * math.log2(1 + self._count((chain.unused, reply.type)))
        if chain.is_complete:
            self._finish(tried, repeats)
        if not (reply.has_value and reply.value in (None, "", [], {}) and not reply.object):
            self._extend(tried, 0.6 * cost + novelty + len(chain.operations))

    def fits(self, tried: Tried) -> bool:
        """Whether a chain read every argument and gave the example's output."""
        (chain, reply, _), example = tried, self._example
        return bool(example and chain.is_complete and reply.has_value and json_values.same(reply.value, example.output))

    def _count(self, key: object) -> int:
        self._results[key] += 1
        return self._results[key] - 1

    def _finish(self, tried: Tried, repeats: int) -> None:
        chain, reply, cost = tried
        converted = chain.steps[-1].operation is None and "item" not in chain.steps[-1].template
        if not converted:
            self._push(0.8 * cost, self._endings(chain, reply))
        if chain.options >= _OPTIONS or (chain.options and repeats):
            return
        if not self._example:
            if reply.has_value and not chain.options:
                amiss = isinstance(reply.value, str) and not all(described(self._next_steps.api.intent, reply.value))
                self._defer(1.5 * cost + 1, self._next_steps.options, chain, only_asked=not amiss)
            return
        near = last_steps.closeness(reply.value, self._example.output) if reply.has_value else 0.0
        self._defer(0.9 * cost + 0.5 + 4.5 * (1 - near) + 1.5 * chain.options, self._next_steps.options, chain)

    def _endings(self, chain: Chain, reply: TrialReply) -> Iterator[NextStep]:
        dialect = self._next_steps.dialect
        if self._example:
            endings = last_steps.finishes(dialect, reply, self._example.output)
        else:
            endings = last_steps.plain_finishes(dialect, reply, self._next_steps.api.intent)
        price = 1.5 if self._example and isinstance(self._example.output, bool) else 0.2
        return ((complexity * price, chain.then(step, complexity)) for complexity, step in endings)

    def _extend(self, tried: Tried, cost: float) -> None:
        chain, reply, _ = tried
        next_steps, steps = self._next_steps, len(chain.operations)
        listed = bool(self._example and isinstance(self._example.output, list))
        if len(chain.steps) > _STEPS + 1:
            return
        if reply.iterable and not reply.has_value and "item" not in chain.steps[-1].template:
            self._defer(cost, next_steps.items, chain, listed)
        if steps >= _STEPS:
            return
        if reply.object:
            self._classes.setdefault(reply.type, len(self._classes))
            cost += 0.6 * math.log2(1 + self._classes[reply.type])
            self._defer(cost, next_steps.members, chain, reply)
        if not chain.is_complete:
            self._defer(cost, next_steps.operators, chain, reply)
        if chain.operations[-1].kind != "value" and not isinstance(reply.value, bool) and not chain.options:
            self._defer(cost + (0.5 if reply.object else 2.5 + 0.4 * tried.cost), next_steps.functions, chain, reply)
