"""Trying the needs' plans once, and keeping what they gave, so that features can be worked out again offline."""

import json
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._options import Options
from capability._proof import gathering
from capability._proof.findings import BoundPackage
from capability._proof.search_space import SearchSpace
from capability._proof.trial_protocol import TrialReply
from capability._proof.tried_plans import TriedPlan, agree
from capability._resolve.acquisition import HEAVY_BYTES
from capability._resolve.intake import build_need
from capability._run.terms import Terms
from capability._session.session import Session

HERE = Path(__file__).resolve().parent
Case = dict[str, Any]
Labelled = list[tuple[TriedPlan, bool]]

_BUDGET = 800, 1.5  # trials and seconds; the search has more, but a plan that comes so late is seldom run unasked


def cases(part: str) -> list[Case]:
    """The needs of one file."""
    return [json.loads(line) for line in (HERE / f"{part}.jsonl").read_text("utf-8").splitlines()]


def with_one_example(case: Case) -> Case:
    """The same need, from a caller who gives only its first example."""
    return case | {"id": f"{case['id']}+1", "examples": case["examples"][:1], "only_examples": True}


def modes(case: Case) -> list[str]:
    """The ways in which a need can be put and judged. Without examples, it must have one right answer or none."""
    judged = not {"out", "only_examples"} & case.keys() and (case["canonical"] or not case["oracle"])
    return ["examples"] * bool(case["examples"]) + ["input", "reading"] * judged


def serving(case: Case, atlas: dict[str, Candidate]) -> Candidate | None:
    """The atlas's entry for the package that a need was written for, or to be mistaken for. Some are by submodule."""
    if not (oracle := case["oracle"]):
        return atlas.get(case.get("lookalike", ""))
    inner = (one for id, one in atlas.items() if id.startswith(f"{oracle['package']}.") and one.name in oracle["call"])
    return next(inner, atlas.get(oracle["package"].lower()))


def need_of(case: Case, mode: str) -> Need:
    """A case as a caller would put it."""
    examples = [(one["input"], one["output"]) for one in case["examples"] if mode == "examples"]
    with chdir(HERE):
        return build_need(case["intent"], input=case["input"], examples=examples)


@contextmanager
def new_session() -> Iterator[Session]:
    """A session in an empty home."""
    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict("os.environ", CAPABILITY_HOME=home),
        closing(Session(Options())) as session,
    ):
        yield session


class Recording:
    """A folder with the labelled plans of each need, mode and package."""

    def __init__(self, folder: Path, session: Session) -> None:
        self._folder, self._session = folder, session
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, case: Case, mode: str, candidate: Candidate) -> Labelled | None:
        """What was recorded, if anything."""
        if not (path := self._path(case, mode, candidate)).exists():
            return None
        binding, language, modules, labelled = pickle.loads(path.read_bytes())
        package = BoundPackage(candidate, binding, language, modules, self._session.host.ranker, case["intent"])
        return [(replace(plan, package=package), right) for plan, right in labelled]

    def record(self, candidate: Candidate, jobs: list[tuple[Case, str]], *, any_size: bool) -> None:
        """Try one package for several needs, on one warm worker."""
        if not (jobs := [job for job in jobs if not self._path(*job, candidate).exists()]):
            return
        source: Any = self._session.sources.named(candidate.source)
        first = need_of(*jobs[0])
        try:
            binding = source.bind(candidate, first)
            if not any_size and sum(artifact.size or 0 for artifact in binding.artifacts) > HEAVY_BYTES:
                return  # the search, too, comes to these last
            operations, language = source.operations(binding), source.language(binding)
            terms = Terms(execute=True, approved=True)
            with self._session.runtime.trials(first, terms) as trials, trials.open(source, binding) as runner:
                package = None
                for case, mode in jobs:
                    if not package or package.intent != case["intent"]:
                        ranker = self._session.host.ranker
                        package = BoundPackage(candidate, binding, language, operations, ranker, case["intent"])
                    space = SearchSpace(need_of(case, mode), package, runner, float("inf"))
                    self._keep(case, mode, candidate, binding, language, _labelled(case, mode, space))
        except CapabilityError as error:
            print(f"{candidate.id}: {error.message}")

    def _keep(
        self, case: Case, mode: str, candidate: Candidate, binding: Binding, language: str, labelled: Labelled
    ) -> None:
        used = {plan.operation.module for plan, _ in labelled}
        known = labelled[0][0].package.operations if labelled else ()
        modules = [operation for operation in known if not operation.path and operation.module in used]
        bare = [(replace(plan, package=None), right) for plan, right in labelled]  # type: ignore[arg-type]
        self._path(case, mode, candidate).write_bytes(pickle.dumps((binding, language, modules, bare)))

    def _path(self, case: Case, mode: str, candidate: Candidate) -> Path:
        return self._folder / f"{case['id']} {mode} {candidate.id}".replace("/", "_").replace(":", "_")


def _labelled(case: Case, mode: str, space: SearchSpace) -> Labelled:
    if mode == "reading":
        plans = [plan for plan in gathering.read(space.need, space.package) if plan.operation.kind != "script"]
    else:
        plans = gathering.fitting(space, *_BUDGET) if mode == "examples" else gathering.answering(space)
    if not case["oracle"]:
        return [(plan, False) for plan in plans]
    right = [mode == "reading" or agree(plan.reply, TrialReply(value=case["expect"])) for plan in plans]
    checks = [(space.need.input, case["expect"])] * (mode == "reading")
    if mode != "examples" and isinstance(case["expect"], bool):  # a single yes or no could be a guess
        checks += [(one.input, one.output) for one in need_of(case, "examples").examples]
    for input, expected in checks:
        replies = space.tester.each([plan.chain.tree for plan in plans], input, 1.0)
        # A check that objects in place of saying no gives no wrong value.
        may_object = mode == "input" and expected is False
        right = [
            was and (agree(reply, TrialReply(value=expected)) or (may_object and not reply.has_value))
            for was, reply in zip(right, replies, strict=True)
        ]
    return list(zip(plans, right, strict=True))
