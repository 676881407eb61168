"""Agent skills: `SKILL.md` bundles that are found and loaded, and never run (docs/skills.md)."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from capability._providers.skills.config import Config
from capability._providers.skills.places import usual_places

if TYPE_CHECKING:
    from capability._host import Host
    from capability._model.ports import Source

__all__ = ["Config", "ambient", "create"]

_AMBIENT_ID = "ambient-skills"
_AMBIENT_PRIORITY = 60


def create(host: "Host", config: Config) -> "Source":
    """The source of a `skills` entry. Nothing is read until it is asked."""
    from capability._providers.skills.folders import Folders
    from capability._providers.skills.source import SkillSource

    if config.git is None:
        return SkillSource(config, Folders(host, [config.location], required=True))

    from capability._providers.skills.repository import Repository

    return SkillSource(config, Repository(host, config))


def ambient(host: "Host", configured: Sequence["Source"] = ()) -> list["Source"]:
    """One source for the usual places that no configured source covers; none if there is no such folder."""
    own, foreign = usual_places(host.settings.environ)
    if not any(map(os.path.isdir, own + foreign)) or any(source.id == _AMBIENT_ID for source in configured):
        return []

    from capability._providers.skills.folders import Folders
    from capability._providers.skills.source import SkillSource

    shelves = [source.shelf for source in configured if isinstance(source, SkillSource)]
    covered = [folder for shelf in shelves if isinstance(shelf, Folders) for folder in shelf.folders]
    config = Config.model_construct(type="skills", id=_AMBIENT_ID, namespace="skill", priority=_AMBIENT_PRIORITY)
    return [SkillSource(config, Folders(host, own, foreign=foreign, covered=covered))]
