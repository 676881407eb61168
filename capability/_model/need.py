"""What a caller asks for."""

from functools import cached_property
from typing import Any

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer
from pydantic.json_schema import SkipJsonSchema

from capability._model.base import Model
from capability._model.json_values import tagged_values


class Example(Model):
    """An input and the output that the caller expects for it."""

    input: Any
    output: Any

    @model_serializer(mode="wrap")
    def _keep_nulls(self, write: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]  # a type would replace the schema
        return {"input": None, "output": None, **write(self)}


class FiledExample(Example):
    """An example that was read from a file rather than typed, which a lock therefore does not write out."""


class Need(Model):
    """An outcome that a caller asks for. Its files are loaded: `{"$file": name, "$bytes": ...}`."""

    intent: str
    input: Any = None
    has_input: bool = False
    examples: tuple[Example, ...] = ()
    packages: tuple[str, ...] = Field(
        default=(), description="References as `scheme:rest`; given any, only they count."
    )
    effects: tuple[str, ...] | None = Field(default=None, description="The most that may happen outside a sandbox.")
    symbol: str | None = None
    call: str | None = None
    out: str | None = Field(default=None, description="The absolute path of a file that takes the result.")
    files: SkipJsonSchema[tuple[str, ...]] = Field(default=(), exclude=True)  # where its files were read from

    @cached_property
    def reads_files(self) -> bool:
        """Whether the input or an example hands a file over."""
        given = [self.input, *(example.input for example in self.examples)]
        return bool(self.files) or any("$file" in value for value in tagged_values(given))

    @property
    def has_data(self) -> bool:
        """Whether it brings values to be worked on. Models send `{}` when they have none."""
        return bool(self.examples) or (self.has_input and self.input != {})
