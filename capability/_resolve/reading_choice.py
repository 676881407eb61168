"""Whether a need means a tool or a piece of reading matter, such as a skill (docs/skills.md)."""

from collections.abc import Sequence

from capability._model import limits
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._resolve.tool_choice import Choice


def is_reading(candidate: Candidate) -> bool:
    """Whether a candidate is no operation at all."""
    return not candidate.executable and candidate.contract is None


def distinct(reading: Sequence[Candidate]) -> list[Candidate]:
    """One skill in two places is no dilemma: of each name, those of the first priority."""
    first: dict[str, int] = {}
    for one in reading:
        first[one.name] = min(one.priority, first.get(one.name, one.priority))
    return [one for one in reading if one.priority == first[one.name]]


def with_reading(need: Need, tools: Choice, reading: Choice) -> Choice:
    """One choice from two. A tool that clearly fits stays chosen, unless the intent is a skill's very name."""
    skill = reading.best
    if skill and not need.has_data and need.intent.strip().lower() in (skill.id, skill.name.lower()):
        return reading
    if tools.best or tools.misfit or (need.has_data and (tools.rivals or not skill)):
        return tools
    if skill and not tools.rivals:
        return reading
    rivals = _best([*tools.rivals, *([skill] if skill else reading.rivals)])
    others = _best([one for one in (*tools.nearest, *reading.nearest) if one not in rivals])
    return Choice(rivals=rivals, nearest=[*rivals, *others][: limits.OFFERED_CANDIDATES])


def _best(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda one: -one.score)[: limits.OFFERED_CANDIDATES]
