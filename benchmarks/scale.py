"""Search in large catalogues, and verifying long chains."""

import random
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import product

from benchmarks.measuring import CAP, Row, new_home, seconds
from capability import Resolver
from capability._model.binding import Contract
from capability._model.ports import Candidate

_VERBS, _NOUNS, _PARTS, _AREAS = map(
    str.split,
    (
        "list get create update delete search export import archive approve",
        "invoice customer order ticket message file user project payment shipment product review booking contract "
        "report device sensor lesson recipe vehicle patient meeting subscription coupon warehouse",
        "comment label attachment status address history permission setting tag note schedule limit owner version "
        "template alert rule summary link reminder",
        "sales support finance legal travel health school retail fleet energy media hiring security research housing "
        "farming music sport museum library",
    ),
)
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class _Catalogue:
    """Made-up tools that can be found but not bound."""

    id = kind = "catalogue"
    bind = open = None

    def __init__(self, count: int) -> None:
        names = list(product(_VERBS, _NOUNS, _PARTS, _AREAS))
        random.Random(1).shuffle(names)
        self._tools = tuple(self._tool(*name) for name in names[:count])

    def _tool(self, verb: str, noun: str, part: str, area: str) -> Candidate:
        name, text = f"{area}_{verb}_{noun}_{part}", f"{verb.title()} the {part} of a {noun} in the {area} system."
        contract = Contract(id=f"tools/{name}", name=name, description=text, input={"properties": {f"{noun}_id": {}}})
        return Candidate(id=contract.id, name=name, source=self.id, kind=self.kind, description=text, contract=contract)

    def find(self, need: object) -> tuple[Candidate, ...]:
        return self._tools

    def close(self) -> None:
        """Nothing is open."""


def search(count: int) -> Iterator[Row]:
    """Queries that were never asked before, so each is embedded."""
    chance, catalogue, starts = random.Random(2), _Catalogue(count), []
    queries = [" ".join(map(chance.choice, (_VERBS, _AREAS, _NOUNS, _PARTS))) + f" {n}" for n in range(201)]
    with new_home() as home, new_home(CAPABILITY_CACHE=str(home)):
        with Resolver(acquire=False) as resolver:
            resolver.search("download the ranking model")
        for _ in range(2):
            with Resolver(acquire=False) as resolver:
                resolver.register(catalogue)
                starts.append(seconds(partial(resolver.search, queries[0])))
                times = sorted(
                    seconds(partial(resolver.search, f"{query}{len(starts)}", limit=5)) for query in queries[1:]
                )
    p95 = times[189] * 1000
    indexing = f"first indexed in {starts[0]:.0f} s, then in {starts[1]:.1f} s"
    gated = count == 10_000
    yield Row(
        f"Search in {count:,} tools", f"p95 {p95:.1f} ms", indexing, "25 ms" * gated, p95 <= 25 if gated else None
    )


def verifying() -> Iterator[Row]:
    """`cap receipts verify` on 10,000 receipts, then on 100,000."""
    figures: list[float] = []
    with new_home(), Resolver(acquire=False) as resolver:
        ability = resolver.need("slugify text").ability
        assert ability
        for more in (10_000, 90_000):
            assert all(item.result for item in ability.map({"text": f"item {n}"} for n in range(more)))
            start = time.perf_counter()
            peak_kib = int(subprocess.check_output([sys.executable, "-c", _PEAK, CAP, "receipts", "verify"]))
            figures += [time.perf_counter() - start, peak_kib / 1024]
    few_seconds, few_mb, many_seconds, many_mb = figures
    met = many_seconds <= 11 * few_seconds and many_mb <= few_mb * 1.1
    measured, baseline = f"{many_seconds:.1f} s, {many_mb:.0f} MB", f"10,000: {few_seconds:.1f} s, {few_mb:.0f} MB"
    yield Row("Verifying 100,000 receipts", measured, baseline, "linear time, flat memory", met)
