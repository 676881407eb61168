"""A Python script as a file that needs nothing of this product."""

from capability._model.binding import Binding
from capability._model.need import Script
from capability._plans.python.program import MAIN, MAIN_IMPORTS, requirements
from capability._providers.script.header import header_of
from capability._providers.script.python.outline import parsed

_ENTRY = """

def _run(*args, **kwargs):
    import asyncio
    import inspect
    import pathlib

    signature = inspect.signature(run)
    given = signature.bind(*args, **kwargs)
    for name, value in given.arguments.items():
        if "Path" in str(signature.parameters[name].annotation):
            if isinstance(value, str):
                given.arguments[name] = pathlib.Path(value)
            elif isinstance(value, (list, tuple)):
                given.arguments[name] = [pathlib.Path(item) for item in value]
    result = run(*given.args, **given.kwargs)
    return asyncio.run(result) if inspect.iscoroutine(result) else result
"""


def program(script: Script, binding: Binding) -> str:
    """The text under a header that pins every package. `run` is called with the JSON input on the command line."""
    lines, (first, last) = script.text.split("\n"), header_of(script).lines or (1, 0)
    code = requirements(binding) + "\n" + "\n".join(lines[: first - 1] + lines[last:]).strip("\n") + "\n"
    if parsed(script.text).parameters is None:
        return code
    # In a function, so that its imports don't take the place of the script's own names.
    main = f"import {', '.join(MAIN_IMPORTS)}{_ENTRY}{(MAIN % '').replace('(run(', '(_run(')}"
    body = "".join(f"    {line}".rstrip() + "\n" for line in main.replace("\n\n\n", "\n\n").splitlines())
    return f'{code}\n\ndef _main():\n{body}\n\nif __name__ == "__main__":\n    _main()\n'
