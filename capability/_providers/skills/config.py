"""A `skills` entry of a providers file."""

import re
from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import Field, field_validator, model_validator

from capability._model.errors import CapabilityError
from capability._providers.config.models import ProviderConfig, Text, locate

_REMOTE = re.compile(r"\w[\w+]*://|\w[\w.-]*@\w[\w.-]*:")


class Config(ProviderConfig):
    """A folder; or a git repository, and then `path` is a folder in it."""

    path: Text | None = Field(None, min_length=1)
    git: Text | None = Field(None, min_length=1)
    ref: str | None = None

    @field_validator("ref", mode="before")
    @classmethod
    def _is_a_ref(cls, ref: object) -> object:
        if isinstance(ref, int | float):
            raise ValueError("put it in quotes: as a number, 1.10 would be read as 1.1")
        if isinstance(ref, str):
            from capability._artifacts.git import check_ref

            try:
                check_ref(ref)
            except CapabilityError as error:
                raise ValueError(error.message) from None
        return ref

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if self.git is not None:
            if self.git.startswith("-") or ("::" in self.git.partition("/")[0] and "[" not in self.git):
                raise ValueError("the field 'git' is not the address of a repository")
            if ".." in PurePosixPath(self.path or "").parts:
                raise ValueError("the field 'path' leads out of the repository")
        elif self.path is None:
            raise ValueError("it needs 'path', a folder of skills, or 'git', a repository")
        elif self.ref is not None or _REMOTE.match(self.path):
            raise ValueError("a repository goes in the field 'git'; 'path' is a folder")
        return self

    @property
    def location(self) -> Path:
        """The folder of an entry without a repository. A path to a skill's own file stands for its bundle."""
        path = locate(self.path or "", self.folder)
        return path.parent if path.name.lower() == "skill.md" else path

    @property
    def is_remote(self) -> bool:
        """Whether the repository is on another machine."""
        return bool(self.git and not self.git.startswith("file:") and re.match(r"[^/]+:", self.git))
