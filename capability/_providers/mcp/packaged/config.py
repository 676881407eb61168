"""An `mcp` entry that names a `package`."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator, model_validator

from capability._model.hosts import grant
from capability._providers.config.models import LocalPath, Section, Text, locate
from capability._providers.mcp.config import Config


class Confinement(Section):
    """All that the server gets of this machine, besides the variables of its entry."""

    read: tuple[LocalPath, ...] = ()
    write: tuple[LocalPath, ...] = ()
    hosts: tuple[Annotated[str, AfterValidator(grant)], ...] = ()


class PackageConfig(Config):
    """The package stands where a command would: the server speaks stdio in the same way."""

    command: Text = Field(alias="package", min_length=1)
    bin: Text | None = Field(None, min_length=1)
    sandbox: Confinement = Field(default_factory=Confinement)

    @model_validator(mode="before")
    @classmethod
    def _only_a_package(cls, fields: Any) -> Any:
        if name := next((name for name in ("command", "url", "cwd") if name in fields), None):
            raise ValueError(f"the field {name!r} does not suit a server that has a package")
        return fields

    @field_validator("command")
    @classmethod
    def _reference(cls, package: str) -> str:
        if not re.fullmatch(r"(npm|pypi):\S.*", package.strip()):
            raise ValueError("it should be npm:NAME or pypi:NAME")
        return package.strip()

    @property
    def scheme(self) -> str:
        """`npm` or `pypi`."""
        return self.command.partition(":")[0]

    @property
    def names_a_file(self) -> bool:
        """Whether the package is a wheel or a tarball on this machine."""
        return self.command.endswith((".whl", ".tgz", ".tar.gz"))

    @property
    def requirement(self) -> str:
        """The package as its binder takes it."""
        rest = self.command.partition(":")[2]
        return str(locate(rest, self.folder)) if self.names_a_file else rest

    def effects(self) -> list[str]:
        """What its grants let the server do."""
        sandbox = self.sandbox
        granted = {"filesystem.read": sandbox.read or sandbox.write, "filesystem.write": sandbox.write}
        others = {"network.connect": sandbox.hosts, "environment.read": self.env or self.env_file}
        return [effect for effect, grants in (granted | others).items() if grants]

    def identity(self) -> list[Any]:
        """What decides which server answers and what it may do, secrets included."""
        sandbox = self.sandbox
        folders = [[str(absolute(path)) for path in paths] for paths in (sandbox.read, sandbox.write)]
        return [*super().identity(), self.bin, *folders, list(sandbox.hosts)]


def absolute(path: Path) -> Path:
    """A path with no `..`, which would lead through folders that a sandbox lacks."""
    return path.resolve() if os.pardir in path.parts else path.absolute()
