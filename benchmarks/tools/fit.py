"""Fit the model that chooses a prepared tool, from what `record.py` kept, and report on catalogues held out in turn.

python -m benchmarks.tools.fit
"""

import json
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from capability._ranking import tool_odds
from capability._ranking.evidence import UNSIGNED, Evidence

RECORDED = Path(__file__).with_name("recorded.jsonl.xz")
FITTED = Path(tool_odds.__file__).with_suffix(".json")
MEASURES = Evidence._fields
STANDING = tool_odds.STANDING

# How much a case counts: as it is, and again with its right tools taken away.
COUNTS = {"written": (1, 0.1), "misnamed": (0.1, 0), "foreign": (0.2, 0), "restated": (1, 1), "few": (0.2, 0.1)}
PENALTY = 0.3
# A long request is near many tools, so there the leader's own measures are held back, and its lead mostly decides.
CONVERSATION_PENALTIES = np.array([10 if name in MEASURES else PENALTY for name in STANDING])
# What the thresholds are set to achieve, on held-out catalogues. For each regime: the most wrong choices among all
# needs, the least precision, and how much a need counts again with its right tools taken away.
AGAIN = 0.2
RESTATED = 0.3  # how much an easy need in the tool's own words counts towards those rates
REQUIRED = {
    "input": (0.015, 0.95, 0),
    "command": (0.015, 0.97, AGAIN),
    "conversation": (0.015, 0.92, AGAIN),
    "reading": (0.02, 0.93, 0),
}
MOST_HELD_BACK, MOST_HIDDEN = 0.1, 0.01
PLAUSIBLE, CONTESTED = 0.1, 0.05  # shares of the likelihood: to be a rival, and to keep a write from running
NEARNESS = ("outline", "heading", "sentence", "bare", "apt_outline", "apt_heading", "apt_sentence", "lexical")
FOLDS = 6
OFFERED = 5

Array = Any


class Cases:
    """Shortlists as arrays, padded to one length."""

    def __init__(self, rows: list[dict[str, Any]], mode: str) -> None:
        found = [(row, row[mode], False) for row in rows]
        without = ((row, [tool for tool in row[mode] if not tool[0]]) for row in rows if COUNTS[row["variant"]][1])
        found += [(row, tools, True) for row, tools in without if 0 < len(tools) < len(row[mode])]
        table = np.zeros((len(found), max(len(tools) for _, tools, _ in found), 3 + len(MEASURES)))
        for at, (_, tools, _) in enumerate(found):
            table[at, : len(tools)] = tools
        self.listed = np.arange(table.shape[1]) < np.array([[len(tools)] for _, tools, _ in found])
        (self.right, self.writes, self.builtin), self.evidence = (
            np.moveaxis(table[..., :3] > 0, 2, 0),
            table[..., 3:] / 100,
        )
        self.catalogue, self.has_input, self.indirect = (
            np.array([row[key] for row, *_ in found]) for key in ("catalogue", "input", "indirect")
        )
        self.variant = np.array([row["variant"] for row, *_ in found])
        self.removed = np.array([removed for *_, removed in found])
        self.regime = np.array([tool_odds.regime(Evidence(*first)) for first in self.evidence[:, 0].tolist()])
        self.served = np.array([row["served"] and not removed for row, _, removed in found])
        self.counts = np.array([COUNTS[row["variant"]][removed] for row, _, removed in found])
        # Catalogues are dealt to the folds in turn, so that each fold has one real API.
        names = list(dict.fromkeys(name.partition("/")[2] for name in sorted(set(self.catalogue))))
        self.folds = np.array([names.index(name.partition("/")[2]) % FOLDS for name in self.catalogue])

    def shares(self, weights: Array, among: Array = slice(None)) -> Array:
        """The softmax over each shortlist."""
        odds = np.where(self.listed[among], self.evidence[among] @ weights, -np.inf)
        scaled = np.exp(odds - odds.max(1, keepdims=True))
        return scaled / scaled.sum(1, keepdims=True)

    def standings(self, shares: Array) -> Array:
        """Those of each shortlist's leader."""
        leaders = self.evidence[np.arange(len(shares)), shares.argmax(1)]
        return np.array(list(map(tool_odds.standing, leaders.tolist(), (-np.sort(-shares)).tolist())))

    def of(self, *families: str) -> Array:
        """The needs as they were written, for some families of catalogues, with their right tools and without."""
        return np.isin(np.char.partition(self.catalogue, "/")[:, 0], families) & (self.variant == "written")


def minimize(
    slopes: Callable[[Array], tuple[Array, Array]], names: tuple[str, ...], start: Array, penalty: Array = PENALTY
) -> Array:
    """Newton's method with a ridge penalty, keeping the weight of each signed measure from going below zero."""
    signed = np.array([name not in (*UNSIGNED, "constant") for name in names])
    weights = np.zeros(len(names)) if start is None else start.copy()
    for _ in range(30):
        gradient, curvature = slopes(weights)
        curvature = curvature + penalty * np.eye(len(names))
        target, free = curvature @ weights - gradient - penalty * weights, np.ones(len(names), bool)
        for _ in names:
            best = np.zeros(len(names))
            best[free] = np.linalg.solve(curvature[np.ix_(free, free)], target[free])
            was, free = free, ~signed | np.where(free, best >= 0, curvature @ best < target)
            if (was == free).all():
                break
        step = np.where(signed, best.clip(0), best) - weights
        weights += step / max(1, abs(step).max() / 3)
        if abs(step).max() < 0.01:
            break
    return weights


def fit_rank(cases: Cases, among: Array, start: Array = None) -> Array:
    """Which tool is meant, given that one is."""
    among = among & cases.right.any(1)
    evidence, counts, right = cases.evidence[among], cases.counts[among, None], cases.right[among]
    flat = evidence.reshape(-1, len(MEASURES))

    def slopes(weights: Array) -> tuple[Array, Array]:
        shares = cases.shares(weights, among)
        wanted, means = shares * right / (shares * right).sum(1, keepdims=True), (shares[:, None] @ evidence)[:, 0]
        curvature = (flat * (shares * counts).reshape(-1, 1)).T @ flat - (means * counts).T @ means
        return ((shares - wanted) * counts).ravel() @ flat, curvature

    return minimize(slopes, MEASURES, start)


def chance(standings: Array, weights: Array) -> Array:
    """The logistic function."""
    return 1 / (1 + np.exp(-standings @ weights))


def fit_chance(standings: Array, outcomes: Array, counts: Array, penalty: Array, start: Array = None) -> Array:
    """Logistic regression."""

    def slopes(weights: Array) -> tuple[Array, Array]:
        p = chance(standings, weights)
        return ((p - outcomes) * counts) @ standings, (standings * (counts * p * (1 - p))[:, None]).T @ standings

    return minimize(slopes, STANDING, start, penalty)


def fit(cases: Cases) -> dict[str, Any]:
    """The weights from all cases, and the thresholds from predictions for catalogues that were left out."""
    folds = [cases.folds == fold for fold in range(FOLDS)]
    rank, shares = fit_rank(cases, cases.counts > 0), np.zeros(cases.right.shape)
    for fold in folds:
        shares[fold] = cases.shares(fit_rank(cases, ~fold, rank), fold)
    standings, order = cases.standings(shares), np.argsort(-shares, 1, kind="stable")
    ranked = np.take_along_axis(cases.right, order, 1)
    fitted, chances = {"rank": dict(zip(MEASURES, rank, strict=True))}, {}
    conversing, commanding = cases.regime == "conversation", cases.regime == "command"
    for head, outcomes, counts, penalty in (
        ("right in input", ranked[:, 0], cases.counts * ~conversing, PENALTY),  # too few have one to fit it alone
        ("right in command", ranked[:, 0], cases.counts * commanding, PENALTY),
        ("right in conversation", ranked[:, 0], cases.counts * conversing, CONVERSATION_PENALTIES),
        ("served", cases.served, cases.counts, PENALTY),
    ):
        weights, chances[head] = fit_chance(standings, outcomes, counts, penalty), np.zeros(len(outcomes))
        fitted[head] = dict(zip(STANDING, weights, strict=True))
        for fold in folds:
            others = fit_chance(standings, outcomes, counts * ~fold, penalty, weights)
            chances[head][fold] = chance(standings[fold], others)
    contested = np.take_along_axis(cases.writes, order, 1)[:, 0] & (np.sort(shares, 1)[:, -2] >= CONTESTED)
    # A built-in runs by a stricter rule of its own, which needs the text.
    barred = np.take_along_axis(cases.builtin, order, 1)[:, 0] | (standings[:, MEASURES.index("refuses")] < 0)
    sureness = sum(chances[f"right in {name}"] * (cases.regime == name) for name in tool_odds.REGIMES)
    sureness *= ~(contested | barred)
    regimes = np.where(np.char.startswith(cases.catalogue, "reading"), "reading", cases.regime)
    thresholds, runs = {}, np.zeros(len(sureness), bool)
    for name, (most_wrong, least_precision, again) in REQUIRED.items():
        counts = (regimes == name) * np.where(cases.removed, again, 1)
        asked = counts * ((cases.variant == "written") + RESTATED * (cases.variant == "restated"))
        # Among a few tools one always leads by far, so the precision must hold there too.
        among_few = (regimes == name) * np.where(cases.removed, AGAIN, 1) * (cases.variant == "few")
        bar = thresholds[f"sure of {name}"] = max(
            sure_enough(sureness, ranked[:, 0], asked, most_wrong, least_precision),
            sure_enough(sureness, ranked[:, 0], among_few, 1, least_precision),
        )
        runs |= (regimes == name) & (sureness >= bar)
    tools, reading = (cases.of(*families) & ~cases.removed for families in (("apis", "tools"), ("reading",)))
    thresholds |= {
        "plausible": PLAUSIBLE,
        "contested": CONTESTED,
        "likely": np.quantile(chances["served"][tools & ~cases.served], 1 - MOST_HELD_BACK),
        "related": np.quantile(chances["served"][(tools | reading) & ranked[:, :OFFERED].any(1)], MOST_HIDDEN),
        "slope": rank[[MEASURES.index(name) for name in NEARNESS]].sum(),
    }
    report(cases, ranked, runs, chances["served"] >= thresholds["related"])
    parts = fitted | {"thresholds": thresholds}
    return {part: {name: round(float(value), 3) for name, value in values.items()} for part, values in parts.items()}


def sure_enough(sureness: Array, right: Array, counts: Array, most_wrong: float, least_precision: float) -> float:
    """The lowest threshold that keeps to the error rates."""
    for bar in np.arange(0.5, 1, 0.01):
        wrong, run = counts @ ((sureness >= bar) & ~right), counts @ (sureness >= bar)
        if wrong <= most_wrong * counts.sum() and wrong <= (1 - least_precision) * run:
            return float(bar)
    return 1.0


def report(cases: Cases, ranked: Array, runs: Array, shown: Array) -> None:
    """Print the rows of the table in docs/ranking.md."""
    print("| Needs | Input | Count | First | Right | Right or offered | Wrong |")
    kinds = {name: cases.of(name) & ~cases.indirect for name in ("apis", "tools", "reading")}
    kinds |= {"indirect": cases.of("tools") & cases.indirect}
    kinds |= {name: cases.variant == name for name in ("restated", "few", "foreign")}
    kinds = {name: kind & ~cases.removed for name, kind in kinds.items()} | {"removed": cases.removed}
    first = ranked[:, 0]
    reached = np.where(runs, first, shown & ranked[:, :OFFERED].any(1))
    for name, kind in kinds.items():
        for given, group in (("yes", kind & cases.has_input), ("no", kind & ~cases.has_input)):
            if group.any():
                served = group & cases.served
                rates = [f"{hit[served].mean():.0%}" if served.any() else "" for hit in (first, first & runs, reached)]
                print(f"| {name}", given, group.sum(), *rates, f"{(runs & ~first)[group].mean():.1%} |", sep=" | ")


def recorded() -> list[dict[str, Any]]:
    """What `record.py` kept."""
    return list(map(json.loads, lzma.decompress(RECORDED.read_bytes()).splitlines()))


def main() -> None:
    """Write the weights where the product reads them."""
    rows, fitted = recorded(), {}
    for mode in ("meaning", "words"):
        print(f"By {mode}:")
        fitted[mode] = fit(Cases(rows, mode))
    FITTED.write_text(json.dumps(fitted, indent=1) + "\n")


if __name__ == "__main__":
    main()
