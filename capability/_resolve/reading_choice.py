"""Whether a need means one piece of reading matter, such as a skill (docs/skills.md).

A tool must honour an intent's verb and object. A skill covers a subject and runs nothing, so its gist decides.
"""

from collections.abc import Sequence

from capability._model import limits
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._model.selection import leaders
from capability._ranking import words
from capability._ranking.intent import ParsedIntent
from capability._ranking.vocabulary import families
from capability._resolve.tool_choice import Choice

_CLOSE, _BRIEF, _RIVAL, _RELATED = 0.5, 0.45, 0.4, 0.35  # scores
_LEAD = 0.15
_BRIEF_WORDS = 4  # a longer request scores lower, even against the right skill
_ACTS = frozenset({"delete", "cancel", "send", "move", "copy"})
_ALSO_ADJECTIVES = frozenset({"clear", "duplicate", "void"})


def is_reading(candidate: Candidate) -> bool:
    """Whether a candidate is no operation at all."""
    return not candidate.executable and candidate.contract is None


def with_reading(need: Need, tools: Choice, reading: Sequence[Candidate]) -> Choice:
    """Complete a choice among tools with scored reading matter, best first. A tool that clearly fits stays chosen."""
    request = ParsedIntent(need.intent, need.input)
    wants_result = need.has_data
    best, rivals = _decide(request, reading, wants_result=wants_result)
    named = [one for one in reading if need.intent.strip().lower() in (one.id, one.name.lower())]
    if named and not wants_result:
        choice = Choice(min(named, key=lambda one: one.priority))
    elif tools.best or tools.misfit or (tools.rivals and wants_result):
        choice = tools
    elif best and len(leaders([best, *tools.rivals], lambda one: one.score, _LEAD)) == 1:
        choice = Choice(best)
    else:
        offered = [*tools.rivals, *([] if wants_result else rivals)]
        choice = Choice(rivals=sorted(offered, key=lambda one: -one.score) if rivals else offered)
    kept = {one.id for one in (choice.best, *choice.rivals) if one}
    passed = [one for one in (tools.best, *tools.rivals, *reading) if one and one.id not in kept]
    rejected = [(one, _reason(one, wants_result=wants_result)) for one in passed]
    return Choice(choice.best, choice.rivals, tools.rejected + rejected, choice.misfit)


def _decide(
    request: ParsedIntent, reading: Sequence[Candidate], *, wants_result: bool
) -> tuple[Candidate | None, list[Candidate]]:
    """The one that stands out, if one does; and all that are plausible."""
    if not reading:
        return None, []
    close, floor = leaders(reading, lambda one: one.score, _LEAD), _RIVAL if reading[0].score >= _CLOSE else -1
    near = [one for one in reading if request.says(one.name)] or [one for one in close if one.score > floor]
    near = [one for one in near if not one.deprecated] or near
    # One skill in two places is no dilemma.
    near = [one for one in near if one is min((o for o in near if o.name == one.name), key=lambda o: o.priority)]
    first, is_brief = near[0], len(request.words) <= _BRIEF_WORDS
    plausible = near[: limits.OFFERED_CANDIDATES] if first.score >= _CLOSE else []
    stands_out = len(near) == 1 and first.score >= (_CLOSE if wants_result else _BRIEF if is_brief else _RELATED)
    return first if stands_out and _covers_the_act(request, first) else None, plausible


def _covers_the_act(request: ParsedIntent, skill: Candidate) -> bool:
    """A skill on commit messages is near to "delete a git branch", but says nothing of deleting."""
    asked, said = families(request.verb), set(words(f"{skill.name} {skill.description}")) - _ALSO_ADJECTIVES
    return not (asked and asked <= _ACTS) or any(asked & families(word) for word in said)


def _reason(candidate: Candidate, *, wants_result: bool) -> str:
    if candidate.score < _CLOSE:
        return "it does not match the intent closely enough"
    return "it is for reading, and takes no input" if wants_result else "another candidate matches better"
