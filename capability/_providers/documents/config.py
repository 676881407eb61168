"""A `documents` entry of a providers file."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from capability._providers.config.models import LocalPath, ProviderConfig, Text
from capability._providers.walking import GENERATED

_EXTENSIONS = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".adoc")


class Config(ProviderConfig):
    """The folders that may be read, and which of their files."""

    path: tuple[LocalPath, ...]
    extensions: tuple[Text, ...] = Field(_EXTENSIONS, min_length=1)
    exclude: tuple[Text, ...] = ()

    @field_validator("path", "extensions", "exclude", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        values = [value] if isinstance(value, str | Path) else value
        if isinstance(values, list | tuple) and any(isinstance(text, str) and not text.strip() for text in values):
            raise ValueError("it is empty")  # as a path, that would approve the whole folder of the providers file
        return values

    @field_validator("path")
    @classmethod
    def _some(cls, folders: tuple[Path, ...]) -> tuple[Path, ...]:
        if not folders or any("\0" in str(folder) for folder in folders):
            raise ValueError("it should name a folder")
        return folders

    @field_validator("extensions")
    @classmethod
    def _dotted(cls, extensions: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f".{extension.lower().lstrip('*.')}" for extension in extensions)

    @field_validator("exclude")
    @classmethod
    def _relative(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        bare = (pattern.replace("\\", "/").removeprefix("./").strip("/").lower() for pattern in patterns)
        return tuple(pattern.removeprefix("**/") for pattern in bare)

    def ignores(self, path: str, may_be_folder: bool) -> bool:
        """Whether something is no part of the documents. A pattern matches whole names, at any depth."""
        if any(name.startswith(".") or name in GENERATED for name in path.split("/")):
            return True
        if not (may_be_folder or path.lower().endswith(self.extensions)):
            return True
        return any(fnmatchcase(f"/{path.lower()}/", f"*/{pattern}/*") for pattern in self.exclude)
