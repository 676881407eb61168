"""Following what skills declare about each other."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from capability._model.ports import Candidate
from capability._model.text import clip
from capability._providers.skills.shelf import Held, key_of

_STEPS = 3
_EDGES = 50
_CARD_CHARS = 160


def follow(start: Candidate, visible: Sequence[Candidate]) -> dict[str, Any]:
    """A skill's relations, nearest first, and those that others declare to it. No skill is expanded twice."""
    skills = [candidate for candidate in visible if isinstance(candidate.data, Held)]
    names = _Names(skills)
    edges: list[dict[str, Any]] = []
    queue, seen, is_cut = deque([(start, 1)]), {start.id}, False
    while queue:
        origin, depth = queue.popleft()
        for kind, name in _declared(origin):
            if depth > _STEPS or len(edges) == _EDGES:
                is_cut = True
                break
            target = names.meant(name, origin)
            edges.append({"from": origin.id, "relation": kind, "name": name, "depth": depth} | _card(target))
            if target and target.id not in seen:
                seen.add(target.id)
                queue.append((target, depth + 1))
    inward = [
        {"id": other.id, "relation": kind}
        for other in skills
        for kind, name in _declared(other)
        if other.id != start.id and (target := names.meant(name, other)) and target.id == start.id
    ]
    cut = {"relationsTruncated": True} if is_cut or len(inward) > _EDGES else {}
    return {"relations": edges, "referencedBy": inward[:_EDGES], **cut}


class _Names:
    def __init__(self, skills: Sequence[Candidate]) -> None:
        self._by_id = {skill.id: skill for skill in skills}
        self._by_name: dict[str, list[Candidate]] = {}
        for skill in skills:
            self._by_name.setdefault(key_of(skill.name), []).append(skill)

    def meant(self, name: str, origin: Candidate) -> Candidate | None:
        """A name means a skill of the same source before any other."""
        named = self._by_name.get(key_of(name), ())
        nearest = min(named, key=lambda s: (s.source != origin.source, s.name != name, s.priority), default=None)
        return self._by_id.get(name.lower()) or nearest


def _declared(candidate: Candidate) -> list[tuple[str, str]]:
    return [(kind, name) for kind, names in candidate.data.skill.relations.items() for name in names]


def _card(target: Candidate | None) -> dict[str, Any]:
    return {"id": target.id, "description": clip(target.description, _CARD_CHARS)} if target else {"missing": True}
