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
COUNTS = {"written": (1, 0.1), "misnamed": (0.1, 0), "foreign": (0.2, 0), "restated": (0.3, 0.3), "few": (0.2, 0.1)}
PENALTY = 0.3
# What the thresholds are set to achieve, on held-out catalogues.
MOST_WRONG, LEAST_PRECISION, MOST_HELD_BACK, MOST_HIDDEN = 0.02, 0.93, 0.1, 0.01
PLAUSIBLE = 0.1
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
        self.catalogue, self.has_input = (np.array([row[key] for row, *_ in found]) for key in ("catalogue", "input"))
        self.variant = np.array(["removed" if removed else row["variant"] for row, _, removed in found])
        self.served = np.array([row["served"] and not removed for row, _, removed in found])
        self.counts = np.array([COUNTS[row["variant"]][removed] for row, _, removed in found])
        self.folds = np.array([name.partition("/")[2] for name in self.catalogue])

    def shares(self, weights: Array, among: Array = slice(None)) -> Array:
        """The softmax over each shortlist."""
        odds = np.where(self.listed[among], self.evidence[among] @ weights, -np.inf)
        scaled = np.exp(odds - odds.max(1, keepdims=True))
        return scaled / scaled.sum(1, keepdims=True)

    def standings(self, shares: Array) -> Array:
        """Those of each shortlist's leader."""
        return np.array(
            [tool_odds.standing(e[s.argmax()], s.max()) for e, s in zip(self.evidence, shares, strict=True)]
        )

    def of(self, family: str) -> Array:
        """The needs as they were written, for one family of catalogues."""
        return np.char.startswith(self.catalogue, family) & (self.variant == "written")


def minimize(slopes: Callable[[Array], tuple[Array, Array]], names: tuple[str, ...], start: Array = None) -> Array:
    """Newton's method with a ridge penalty, keeping the weight of each signed measure from going below zero."""
    signed = np.array([name not in (*UNSIGNED, "constant") for name in names])
    weights = np.zeros(len(names)) if start is None else start.copy()
    for _ in range(30):
        gradient, curvature = slopes(weights)
        curvature = curvature + PENALTY * np.eye(len(names))
        target, free = curvature @ weights - gradient - PENALTY * weights, np.ones(len(names), bool)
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


def fit_chance(standings: Array, outcomes: Array, counts: Array) -> Array:
    """Logistic regression."""

    def slopes(weights: Array) -> tuple[Array, Array]:
        p = chance(standings, weights)
        return ((p - outcomes) * counts) @ standings, (standings * (counts * p * (1 - p))[:, None]).T @ standings

    return minimize(slopes, STANDING)


def fit(cases: Cases) -> dict[str, Any]:
    """The weights from all cases, and the thresholds from predictions for catalogues that were left out."""
    folds = [cases.folds == name for name in sorted(set(cases.folds))]
    rank, shares = fit_rank(cases, cases.counts > 0), np.zeros(cases.right.shape)
    for fold in folds:
        shares[fold] = cases.shares(fit_rank(cases, ~fold, rank), fold)
    standings, order = cases.standings(shares), np.argsort(-shares, 1, kind="stable")
    ranked = np.take_along_axis(cases.right, order, 1)
    fitted, chances = {"rank": dict(zip(MEASURES, rank, strict=True))}, {}
    for head, outcomes in (("right", ranked[:, 0]), ("served", cases.served)):
        fitted[head] = dict(zip(STANDING, fit_chance(standings, outcomes, cases.counts), strict=True))
        chances[head] = np.zeros(len(outcomes))
        for fold in folds:
            chances[head][fold] = chance(
                standings[fold], fit_chance(*(a[~fold] for a in (standings, outcomes, cases.counts)))
            )
    contested = np.take_along_axis(cases.writes, order, 1)[:, 0] & (np.sort(shares, 1)[:, -2] >= PLAUSIBLE)
    # A built-in runs by a stricter rule of its own, which needs the text.
    barred = np.take_along_axis(cases.builtin, order, 1)[:, 0] | (standings[:, MEASURES.index("refuses")] < 0)
    sureness = chances["right"] * ~(contested | barred)
    tools, reading = cases.of("apis") | cases.of("tools"), cases.of("reading")
    groups = {"sure": tools, "sure of reading": reading}
    thresholds = {name: sure_enough(sureness[group], ranked[group, 0]) for name, group in groups.items()}
    thresholds |= {
        "plausible": PLAUSIBLE,
        "likely": np.quantile(chances["served"][tools & ~cases.served], 1 - MOST_HELD_BACK),
        "related": np.quantile(chances["served"][(tools | reading) & ranked[:, :OFFERED].any(1)], MOST_HIDDEN),
        "slope": rank[:3].sum(),
    }
    bars = np.where(np.char.startswith(cases.catalogue, "reading"), thresholds["sure of reading"], thresholds["sure"])
    report(cases, ranked, sureness >= bars, chances["served"] >= thresholds["related"])
    parts = fitted | {"thresholds": thresholds}
    return {part: {name: round(float(value), 3) for name, value in values.items()} for part, values in parts.items()}


def sure_enough(sureness: Array, right: Array) -> float:
    """The lowest threshold that keeps to the error rates."""
    for bar in np.arange(0.5, 1, 0.01):
        wrong, run = ((sureness >= bar) & ~right).sum(), (sureness >= bar).sum()
        if wrong <= MOST_WRONG * len(right) and wrong <= (1 - LEAST_PRECISION) * run:
            return float(bar)
    return 1.0


def report(cases: Cases, ranked: Array, runs: Array, shown: Array) -> None:
    """Print the rows of the table in docs/ranking.md."""
    print("| Needs | Input | Count | First | Right | Right or offered | Wrong |")
    kinds = {name: cases.of(name) for name in ("apis", "tools", "reading")}
    for name, kind in (
        kinds | {name: cases.variant == name for name in ("restated", "few", "foreign", "removed")}
    ).items():
        for has_input in (True, False):
            if (group := kind & (cases.has_input == has_input)).any():
                first, served = ranked[:, 0], group & cases.served
                reached = np.where(runs, first, shown & ranked[:, :OFFERED].any(1))
                rates = [f"{hit[served].mean():.0%}" if served.any() else "" for hit in (first, first & runs, reached)]
                cells = [
                    name,
                    "yes" if has_input else "no",
                    group.sum(),
                    *rates,
                    f"{(runs & ~first)[group].mean():.1%}",
                ]
                print("|", " | ".join(map(str, cells)), "|")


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
