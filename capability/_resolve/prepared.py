"""Meeting a need with a tool that the user already has."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from capability._job import Chosen, Job
from capability._model.binding import Assurance
from capability._model.need import Need
from capability._model.ports import Answering, Candidate, Remote, Source
from capability._model.schemas import misfit
from capability._run.gate import AboveCeiling, Refused, is_harmless
from capability._run.recorder import invalid_input

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine

_WEIGHED = 25


def choose_prepared(engine: "Engine", job: Job, *, verbatim_only: bool = False) -> Chosen | None:
    """The one tool that lists this very intent as its purpose, else the one that clearly fits.

    Near ties are left in `job.rivals`.
    """
    from capability._resolve.reading_choice import is_reading, with_reading
    from capability._resolve.tool_choice import choose

    found = engine.find_prepared(job)
    sources = {source.id: source for source, _ in found}
    ranked = engine.rank(job.need.intent, found, _WEIGHED)
    texts = {c.id: (*c.phrases, c.description) if verbatim_only else c.phrases for c in ranked}
    verbatim = [candidate for candidate in ranked if _is_made_for(job.need, candidate, texts[candidate.id])]
    if len(verbatim) == 1:
        return _first_bound(engine, job, sources, verbatim, meant=True)
    if verbatim_only or not ranked:
        return None
    choice = choose(engine.host.ranker, job.need, [one for one in ranked if not is_reading(one)])
    if reading := [one for one in ranked if is_reading(one)]:
        choice = with_reading(job.need, choice, reading)
    meant = choice.best or (choice.misfit[0] if choice.misfit else None)
    if answer := _answer(engine, job, [one for one in sources.values() if not meant or one.id == meant.source]):
        asked, question = answer
        if others := [rival for rival in choice.rivals if rival.id != asked.id]:
            choice = replace(choice, rivals=[asked, *others])
        elif chosen := bind_prepared(engine, job, sources[asked.source], asked, "ranked"):
            # The question becomes the input, so that it is what gets approved, hashed and replayed.
            job.need = job.need.replace(input=question, has_input=True)
            job.notes += asked.notices
            job.notes += [] if job.execute else ["To run the question as it is, give the input {}."]
            return chosen
    for candidate, reason in choice.rejected:
        job.reject(candidate, reason)
    if choice.misfit:
        candidate, problems = choice.misfit
        raise invalid_input(candidate.id, candidate.contract and candidate.contract.input, problems)
    return _first_bound(engine, job, sources, [choice.best] if choice.best else choice.rivals, meant=bool(choice.best))


def note_barred(engine: "Engine", job: Job) -> None:
    """Note a denial if the need means a tool of a provider that may not be used, so that nothing stands in for it."""
    from capability._resolve.tool_choice import choose

    for source in [] if job.external_only else engine.sources.providers:
        if reason := engine.barred(source):
            with suppress(Exception):  # its trouble is beside the point
                tools = source.known() if isinstance(source, Remote) else source.find(job.need)
                choice = choose(engine.host.ranker, job.need, engine.rank(job.need.intent, [(source, tools)], _WEIGHED))
                rivals = [] if job.need.examples else choice.rivals
                if meant := choice.best or (choice.misfit and choice.misfit[0]) or next(iter(rivals), None):
                    job.reject(meant, reason, denied=True)
                    job.denials.append(reason)


def _first_bound(
    engine: "Engine", job: Job, sources: dict[str, Source], candidates: list[Candidate], *, meant: bool
) -> Chosen | None:
    """The tool that is `meant`, or the first of some rivals that passes the examples. The others go to `job.rivals`."""
    before = len(job.rejections)
    for candidate in candidates:
        chosen = bind_prepared(engine, job, sources[candidate.source], candidate, "ranked")
        if chosen and (meant or chosen.assurance == "examples"):
            job.rivals.clear()
            return chosen
        if chosen:
            job.rivals.append(candidate)
    if meant or not job.need.examples:
        job.denials += [rejection.reason for rejection in job.rejections[before:] if rejection.denied]
    return None


def _answer(engine: "Engine", job: Job, sources: list[Source]) -> tuple[Candidate, Any] | None:
    """The tool that best answers the intent as a question, with the input that asks it."""
    if job.whole or job.need.examples:
        return None
    answers = filter(None, (source.answer(job.need) for source in sources if isinstance(source, Answering)))
    visible = [answer for answer in answers if answer[0].id not in engine.options.hidden()]
    return max(visible, key=lambda answer: answer[0].score, default=None)


def _is_made_for(need: Need, candidate: Candidate, texts: tuple[str, ...]) -> bool:
    said = any(_bare(text) == _bare(need.intent) for text in texts)
    return said and not (need.has_input and candidate.contract and misfit(candidate.contract, need.input))


def _bare(text: str) -> list[str]:
    return text.lower().strip(" .").split()


def bind_prepared(engine: "Engine", job: Job, source: Source, candidate: Candidate, why: Assurance) -> Chosen | None:
    """Bind a tool, and hold it to the examples if trying them is harmless. None if it is rejected."""
    binding = source.bind(candidate, job.need)
    try:
        if candidate.executable:
            engine.gate.admit(job, binding)
        chosen = Chosen(source, candidate, binding, why)
        if not (job.execute and job.need.examples and candidate.executable and is_harmless(binding)):
            return chosen
        failure = engine.executor.failed_example(job, source, binding, engine.gate.authorize(job, binding))
    except Refused as refusal:
        job.reject(candidate, str(refusal), denied=not isinstance(refusal, AboveCeiling))
        return None
    if failure:
        job.reject(candidate, failure)
        return None
    return replace(chosen, assurance="examples")
