"""A Python script as a file that needs nothing of this product."""

from capability._model.binding import Binding
from capability._model.need import Script
from capability._plans.python.program import main, requirements
from capability._providers.script.header import header_of
from capability._providers.script.python.outline import parsed


def program(script: Script, binding: Binding) -> str:
    """The text under a header that pins every package. `run` is called with the JSON input on the command line."""
    lines, (first, last) = script.text.split("\n"), header_of(script).lines or (1, 0)
    code = requirements(binding) + "\n" + "\n".join(lines[: first - 1] + lines[last:]).strip("\n") + "\n"
    return code if parsed(script.text).parameters is None else code + main()
