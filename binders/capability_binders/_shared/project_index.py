"""Keeping what came from a project's own index to that project.

Such a binding says only that it has that origin, so that it can travel in a lock. Which folder it is good for is noted
in this machine's cache, once that folder's index has been seen to offer exactly its bytes.
"""

from collections.abc import Callable
from typing import Any

from capability._artifacts import ArtifactCache
from capability.protocol import Artifact, Binding, CapabilityError, Host
from capability_binders._shared.packages import side_by_side

_MARK = {"index": "project"}
_EVIDENCE = "It was locked through the project's own index, and serves only that project."


def is_marked(binding: Binding) -> bool:
    """Whether a binding was made through a project's own index."""
    return _MARK.items() <= binding.details.items()


def marked(host: Host, project: Any, binding: Binding) -> Binding:
    """A new binding, tied to the `project` whose index it was made through, if there is one."""
    if not project:
        return binding
    ArtifactCache(host.settings.cache).remember(_key(project, binding), True)
    evidence = tuple(dict.fromkeys((*binding.evidence, _EVIDENCE)))
    return binding.replace(details=binding.details | _MARK, evidence=evidence)


def is_noted(host: Host, project: Any, binding: Binding) -> bool:
    """Whether a project's index is known to have offered a binding's bytes."""
    return bool(project and ArtifactCache(host.settings.cache).recall(_key(project, binding)))


def check_offered(host: Host, project: Any, binding: Binding, is_offered: Callable[[Artifact], bool]) -> None:
    """Raise STALE_BINDING for a marked binding, unless the index of the working folder has the same bytes."""
    if is_noted(host, project, binding):
        return
    if not all(side_by_side(is_offered, binding.artifacts)):
        cause = f"{binding.locator} came from a project's own index, and the index used here does not have those bytes."
        raise CapabilityError("STALE_BINDING", cause, "Ask in that project's folder, or ask for the need again.")
    marked(host, project, binding)


def _key(project: Any, binding: Binding) -> list[Any]:
    return ["project", project, [[artifact.name, artifact.digest] for artifact in binding.artifacts]]
