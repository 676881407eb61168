"""Fit the search's weights and thresholds from the recorded signs, with no network (docs/accuracy.md).

python -m benchmarks.needs.fit            # writes capability/_proof/weights.json
python -m benchmarks.needs.fit --check    # only prints the figures
"""

import hashlib
import json
import lzma
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from capability._model.limits import OFFERED_CANDIDATES, SHORTLIST_PACKAGES
from capability._proof.decision import ERROR_RATE, needs_no_rival, stands_out
from capability._proof.odds import WEIGHTS, chances

RECORDED = Path(__file__).with_name("recorded.json.xz")
MODES = ("examples", "input", "reading")
FOLDS = 5
_PENALTY = 0.2  # on each squared weight
_SHOWN_SHARE = 0.98  # of the right answers that have one of the offered places
_NEAR_SHARE = 0.99  # of the needs that a package meets
_UNSIGNED = ("any", "named")
_STEPS = 300
_DRIFT = 0.05  # another machine's arithmetic may end a little elsewhere

# A choice has `options`: groups of rows, each row [is right, signs]. A group is as good as its best row.
Choice = dict[str, Any]
Weights = dict[str, float]


class Option(NamedTuple):
    """A group of plans that behave alike, as the decision sees it."""

    chance: float
    is_right: bool
    in_doubt: bool
    is_clear: bool
    settles: bool
    weight: float  # of its need


Stops = list[list[Option]]


def fit(choices: list[Choice], *, none: bool = True) -> Weights:
    """Make the right options likely, or none of them where none is right. A sign never counts against its meaning."""
    names = sorted({name for one in choices for group in one["options"] for _, signs in group for name in signs})
    rows: list[list[float]] = []
    starts, owner, right = [], [], []
    choices = [one for one in choices if one["options"]]
    for number, choice in enumerate(choices):
        for group in choice["options"]:
            for label in {bool(label) for label, _ in group}:  # plans may agree on a yes, and only some by luck
                starts.append(len(rows))
                rows += [[signs.get(name, 0) for name in names] for is_right, signs in group if is_right == label]
                owner.append(number)
                right.append(label)
    table, owners, wanted = np.array(rows, float), np.array(owner), np.array(right, float)
    group_of = np.repeat(np.arange(len(starts)), np.diff([*starts, len(rows)]))
    counts = np.array([one.get("weight", 1) for one in choices])[owners]
    signed = np.array([name not in _UNSIGNED for name in names])
    weights, pace, spread = np.zeros(len(names)), np.zeros(len(names)), np.zeros(len(names))
    for step in range(1, _STEPS + 1):  # Adam
        scores = table @ weights
        best = np.maximum.reduceat(scores, starts)
        leaders = np.zeros(len(starts), int)
        leaders[group_of[scores == best[group_of]]] = np.flatnonzero(scores == best[group_of])
        odds = np.exp(np.clip(best, -60, 60))
        chance = odds / (none + np.bincount(owners, odds))[owners]
        target = wanted * odds / np.maximum(np.bincount(owners, wanted * odds), 1e-300)[owners]
        slope = (counts * (chance - target)) @ table[leaders] + 2 * _PENALTY * weights * signed
        pace, spread = 0.9 * pace + 0.1 * slope, 0.99 * spread + 0.01 * slope**2
        weights -= 0.3 * (1 - step / _STEPS) * pace / (np.sqrt(spread / (1 - 0.99**step)) + 1e-9)
        weights[signed] = np.maximum(weights[signed], 0)
    return {name: round(float(weight), 3) for name, weight in zip(names, weights, strict=True)}


def score(weights: Weights, signs: Weights) -> float:
    """One row's log odds."""
    return sum(weights.get(name, 0) * value for name, value in signs.items())


def judged(weights: Weights, choice: Choice) -> list[Option]:
    """A choice's options, likeliest first."""
    best = [max(group, key=lambda row: score(weights, row[1])) for group in choice["options"]]
    scores = [score(weights, signs) for _, signs in best]
    restating = [any("restated" in signs for _, signs in group) for group in choice["options"]]
    rows = zip(chances(scores), best, choice["doubts"], stands_out(restating, choice["telling"]), strict=True)
    chars = max((round(math.expm1(signs.get("chars", 0))) for _, signs in best), default=0)
    weight = choice.get("weight", 1)
    found = (
        Option(p, bool(right), doubt, clear, needs_no_rival(p, 1 - signs.get("steps", 0), chars), weight)
        for p, (right, signs), doubt, clear in rows
    )
    return sorted(found, key=lambda option: -option.chance)


def held_out(choices: list[Choice]) -> list[tuple[Choice, Weights]]:
    """Each choice, with weights that were fitted without any need of its package."""
    folds = [hashlib.sha256(one["package"].encode()).digest()[1] % FOLDS for one in choices]
    tables = [fit([one for one, at in zip(choices, folds, strict=True) if at != fold]) for fold in range(FOLDS)]
    return [(one, tables[fold]) for one, fold in zip(choices, folds, strict=True)]


def outcomes(weighed: list[tuple[Choice, Weights]]) -> dict[tuple[str, bool], Stops]:
    """For each need, with its package named or not, the options at each point where the search could stop."""
    needs: dict[tuple[str, bool], Stops] = {}
    for choice, weights in weighed:
        if "need" in choice:  # a decoy teaches the weights, and is no outcome
            needs.setdefault((choice["need"], choice["named"]), []).append(judged(weights, choice))
    return needs


def executed(stops: Stops, sure: tuple[float, float]) -> Option | None:
    """What the search runs, if anything. `sure` is what `thresholds` gives."""
    leaders = (options[0] for options in stops if options and (options[0].settles or options is stops[-1]))
    return next((one for one in leaders if one.chance >= sure[one.is_clear] and not one.in_doubt), None)


def thresholds(needs: list[Stops]) -> tuple[float, float]:
    """The lowest pair that keeps the error rate. An answer must at least be twice as likely as not."""

    def lowest(pair: Callable[[float], tuple[float, float]], unseen: int) -> float:
        for least in (percent / 100 for percent in range(67, 100)):
            ran = [one for stops in needs if (one := executed(stops, pair(least)))]
            wrong = unseen + sum(one.weight for one in ran if not one.is_right)
            if wrong <= ERROR_RATE * sum(one.weight for one in ran):
                return least
        return 0.99

    clear = lowest(lambda least: (2, least), 0)
    # Two errors are added, since a few dozen answers that happen to be right don't show a rate.
    general = lowest(lambda least: (least, min(least, clear)), 2)
    return general, min(clear, general)


def report(title: str, weighed: list[tuple[Choice, Weights]], sure: tuple[float, float]) -> None:
    """Print how many needs are run, rightly and wrongly, and how many more are offered the right call."""
    for named in (False, True):
        needs = [stops for (_, is_named), stops in outcomes(weighed).items() if is_named == named]
        ran = Counter(one.is_right for stops in needs if (one := executed(stops, sure)))
        left = [stops[-1] for stops in needs if executed(stops, sure) is None]
        shown = sum(any(one.is_right for one in options[:OFFERED_CANDIDATES]) for options in left)
        which = f"{title}, package named" if named else title
        click.echo(f"{which:42}{len(needs):4} needs: {ran[True]:3} right, {ran[False]} wrong, {shown:3} more offered")


def fit_plans(recorded: dict[str, Any], tables: dict[str, Weights]) -> None:
    """The table and thresholds of each mode, and the least chance that is worth showing."""
    offered = []
    for mode in MODES:
        weighed = held_out(recorded["fitting"][mode])
        needs = list(outcomes(weighed).values())
        tables[mode], sure = fit(recorded["fitting"][mode]), thresholds(needs)
        tables["thresholds"] |= {mode: sure[0], f"{mode}_clear": sure[1]}
        offered += [one.chance for stops in needs for one in stops[-1][:OFFERED_CANDIDATES] if one.is_right]
        report(f"{mode}, cross-validated", weighed, sure)
        report(f"{mode}, set aside", [(one, tables[mode]) for one in recorded["aside"][mode]], sure)
    tables["thresholds"]["shown"] = round(float(np.quantile(offered, 1 - _SHOWN_SHARE)), 4)


def fit_packages(recorded: dict[str, Any], tables: dict[str, Weights]) -> None:
    """The order of packages, on the ranker's scale; how far one may lag, and how far from all a need ends at once."""
    choices = recorded["fitting"]["packages"]
    weights = fit(choices, none=False)
    unit = weights["ranked"] + weights["best"] + weights["several"] + weights["apt"]
    tables["packages"] = {name: round(weight / unit, 3) for name, weight in weights.items()}
    lags = []
    for choice in choices:
        order = sorted(
            ((score(tables["packages"], signs), label) for [(label, signs)] in choice["options"]), reverse=True
        )
        lags += [order[0][0] - one for one, label in order[:SHORTLIST_PACKAGES] if label]
    tables["thresholds"]["behind"] = round(float(np.quantile(lags, _NEAR_SHARE)), 2)
    tables["near"] = fit(recorded["fitting"]["near"])
    rows = [(one["options"][0][0], weights) for one, weights in held_out(recorded["fitting"]["near"])]
    met, unmet = ([score(weights, signs) for (label, signs), weights in rows if label == kind] for kind in (1, 0))
    near = round(float(np.quantile(met, 1 - _NEAR_SHARE)), 2)
    tables["thresholds"] |= {"near": near, "near_with_examples": round(min(met), 2)}
    click.echo(
        f"{sum(one < near for one in unmet)} of {len(unmet)} needs that no package meets end with nothing fetched"
    )


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and fail if the committed weights differ.")
def main(check: bool) -> None:
    """Fit every table, and print what it gives on needs that it was not fitted on."""
    recorded = json.loads(lzma.decompress(RECORDED.read_bytes()))
    tables: dict[str, Weights] = {"thresholds": {}}
    fit_packages(recorded, tables)
    fit_plans(recorded, tables)
    if not check:
        WEIGHTS.write_text(json.dumps(tables, indent=1, sort_keys=True) + "\n", "utf-8")
        return
    kept = json.loads(WEIGHTS.read_text("utf-8"))
    if any(abs(kept[table][name] - value) > _DRIFT for table in tables for name, value in tables[table].items()):
        raise click.ClickException("The committed weights are not those that the recording gives.")


if __name__ == "__main__":
    main()
