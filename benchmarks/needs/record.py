"""Record the signs that fit.py reads (docs/accuracy.md). This fetches and runs the packages that the needs shortlist.

python -m benchmarks.needs.record TRIALS              # tries what the folder TRIALS lacks, which takes about an hour
python -m benchmarks.needs.record TRIALS --replay     # works the signs out again from that folder alone
"""

import gc
import json
import lzma
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from benchmarks.needs.fit import MODES, RECORDED, Choice
from benchmarks.needs.recording import Case, Recording, cases, modes, need_of, new_session, serving, with_one_example
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._proof import decision
from capability._proof.evidence import own_signs
from capability._proof.gathering import are_telling
from capability._proof.odds import Signs
from capability._proof.shortlist import WEIGHED, nearness_signs, package_signs, shortlist
from capability._proof.tried_plans import ruled_out
from capability._session.session import Session

_PLACES = 3  # of each shortlist
_MADE_UP_WEIGHT = 0.25  # of a way to go wrong that no writer chose, as if one in five such needs went that way
_PLANS = 4  # of each group of plans that behave alike


class Recorder:
    """Puts every need to the atlas, and to the packages that it shortlists."""

    def __init__(self, session: Session, folder: Path) -> None:
        self._session, self._recording = session, Recording(folder, session)
        self._listing = session.catalogue.packages(Need(intent="any"))
        self.atlas = {candidate.id.lower(): candidate for candidate in self._listing.candidates}

    def ranked(self, case: Case) -> list[Candidate]:
        """The ranker's best packages."""
        return self._session.catalogue.rank(case["intent"], self._listing, WEIGHED)

    def shortlisted(self, case: Case) -> list[Candidate]:
        """The packages that a search would try, in order."""
        need = Need(intent=case["intent"], examples=need_of(case, "examples").examples)
        return shortlist(self._session.host.ranker, need, self.ranked(case), {"npm"})[0]

    def try_all(self, needs: list[Case]) -> None:
        """Each need's own package, then its first shortlisted one, and so on. Each round opens a package once."""
        lists = [[serving(case, self.atlas), *self.shortlisted(case)] for case in needs]
        for place in range(1 + _PLACES):
            jobs: dict[str, list[tuple[Case, str]]] = defaultdict(list)
            for case, packages in zip(needs, lists, strict=True):
                for package in filter(None, packages[place : place + 1]):
                    # Telling examples are hardly ever fitted by luck, so a far package would teach nothing.
                    is_far = place > 1 or not case["oracle"]
                    skipped = "examples" if is_far and are_telling(need_of(case, "examples").examples) else None
                    jobs[package.id.lower()] += [(case, mode) for mode in modes(case) if mode != skipped]
            for name, work in sorted(jobs.items(), key=lambda job: -len(job[1])):
                click.echo(f"Round {place + 1}: {name}, {len(work)} searches")
                self._recording.record(self.atlas[name], work, any_size=not place)

    def package_choices(self, needs: list[Case]) -> dict[str, list[Choice]]:
        """Which package of its ecosystem each need was written for, and whether there is one."""
        ranker, found = self._session.host.ranker, defaultdict[str, list[Choice]](list)
        shares = Counter(map(_package, needs))
        for case in needs:
            ranked, own = self.ranked(case), serving(case, self.atlas)
            signs = package_signs(ranker, case["intent"], ranked)
            near = [[[bool(case["oracle"]), _rounded(nearness_signs(ranker, case["intent"], signs))]]]
            found["near"].append({"package": _package(case), "options": near})
            if case["oracle"] and own and any(one.id == own.id for one in ranked):
                pairs, is_npm = zip(ranked, signs, strict=True), own.source == "npm"
                options = [[[one.id == own.id, _rounded(row)]] for one, row in pairs if (one.source == "npm") == is_npm]
                # The needs crowd on a few well-known packages, which would otherwise overrate fame.
                found["packages"].append({"options": options, "weight": round(1 / shares[_package(case)], 3)})
        return found

    def plan_choices(self, case: Case, mode: Any) -> Iterator[Choice]:
        """What the search has before it after each package; and with the need's own package named."""
        need, about = need_of(case, mode), {"need": case["id"], "package": _package(case)}
        packages = self.shortlisted(case)[: None if mode == "examples" else _PLACES]
        tried = [plans for one in packages if (plans := self._weighed(case, mode, one)) is not None]
        if mode == "examples":
            tried = [plans for plans in tried if plans] or tried[:1]
        for count in range(1 if mode == "examples" else max(len(tried), 1), len(tried) + 1):
            yield about | _choice(need, mode, [row for plans in tried[:count] for row in plans], named=False)
        own = serving(case, self.atlas)
        if own and (plans := self._weighed(case, mode, own)) is not None:
            yield about | _choice(need.replace(packages=(own.id,)), mode, plans, named=True)
        for plans in tried if mode == "examples" else ():  # a caller may name a package that only comes close
            if plans and (name := plans[0][0].package.candidate.id) != (own and own.id):
                named = _choice(need.replace(packages=(name,)), mode, plans, named=True)
                yield about | {"need": f"{case['id']} in {name}", "weight": _MADE_UP_WEIGHT} | named

    def decoys(self, needs: list[Case]) -> Iterator[Choice]:
        """Plans that fit one need's easy examples, under the intent of a need for another package: luck, by design."""
        easy = [
            one
            for one in needs
            if one["oracle"] and one["examples"] and not are_telling(need_of(one, "examples").examples)
        ]
        for position, case in enumerate(easy):
            others = easy[position + len(easy) // 2 :] + easy
            posed = case | {"intent": next(one["intent"] for one in others if _package(one) != _package(case))}
            if (own := serving(case, self.atlas)) and (plans := self._weighed(posed, "examples", own)):
                need = need_of(posed, "examples").replace(packages=(own.id,))
                choice = _choice(need, "examples", [(plan, signs, False) for plan, signs, _ in plans], named=True)
                yield choice | {"package": _package(case), "weight": _MADE_UP_WEIGHT}

    def _weighed(self, case: Case, mode: str, package: Candidate) -> list[tuple[Any, Signs, bool]] | None:
        if (labelled := self._recording.get(case, mode, package)) is None:
            return None
        need = need_of(case, mode)
        labelled = [(plan, right) for plan, right in labelled if not ruled_out(need, plan)]
        signs = own_signs(need, [plan for plan, _ in labelled])
        return [(plan, own, right) for (plan, right), own in zip(labelled, signs, strict=True)]


def fitted_needs() -> list[Case]:
    """The casual needs and the tidy ones, each also with only one example."""
    needs = cases("fitting") + cases("varied") + cases("brief")
    needs += [case | {"only_examples": True} for case in cases("tidy") + cases("rarer")]
    return needs + [with_one_example(case) for case in needs if case["examples"]]


def _choice(need: Need, mode: Any, rows: list[tuple[Any, Signs, bool]], *, named: bool) -> Choice:
    labels = {id(plan): right for plan, _, right in rows}
    groups = decision.by_behaviour([(plan, signs) for plan, signs, _ in rows], named=named)
    groups = [sorted(group, key=lambda pair: pair[0].cost) for group in groups]
    return {
        "named": named,
        "telling": are_telling(need.examples),
        "options": [[[labels[id(plan)], _rounded(signs)] for plan, signs in group[:_PLANS]] for group in groups],
        "doubts": [bool(decision.doubt(need, mode, [plan for plan, _ in group])) for group in groups],
    }


def _package(case: Case) -> str:
    return str(case["oracle"]["package"] if case["oracle"] else case["id"].removesuffix("+1"))


def _rounded(signs: Signs) -> dict[str, float]:
    return {name: round(float(value), 2) for name, value in signs.items() if value}


@click.command()
@click.argument("trials", type=click.Path(file_okay=False, path_type=Path))
@click.option("--replay", is_flag=True, help="Fetch and run nothing.")
def main(trials: Path, replay: bool) -> None:
    """Write recorded.json.xz. TRIALS keeps each plan and its outputs; it is read as code, so use only your own."""
    gc.set_threshold(50_000, 20, 100)
    recorded = {}
    own = [case for name in ("fitting", "rarer", "tidy", "varied", "brief") for case in cases(name)]
    with new_session() as session:
        recorder = Recorder(session, trials)
        for part, needs in (("fitting", fitted_needs()), ("aside", cases("aside"))):
            if not replay:
                recorder.try_all(needs)
            recorded[part] = recorder.package_choices(own) if part == "fitting" else {}
            for mode in MODES:
                asked = [case for case in needs if mode in modes(case)]
                recorded[part][mode] = [choice for case in asked for choice in recorder.plan_choices(case, mode)]
        recorded["fitting"]["examples"] += recorder.decoys(cases("fitting") + cases("varied") + cases("brief"))
    RECORDED.write_bytes(lzma.compress(json.dumps(recorded, separators=(",", ":")).encode()))


if __name__ == "__main__":
    main()
