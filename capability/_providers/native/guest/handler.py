"""The worker's entry points: `setup` imports the functions once, and `handle` calls one in a new fork."""

import importlib
import itertools
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capability._sandbox.guest import values
else:
    from . import values

_functions: dict[str, Callable[..., Any]] = {}
_files = itertools.count()


def setup(functions: dict[str, str]) -> None:
    """Import each role's `module:name`."""
    for role, target in functions.items():
        module, _, name = target.partition(":")
        _functions[role] = getattr(importlib.import_module(module), name)
        if not callable(_functions[role]):
            raise TypeError(f"{target} is not a function")


def handle(request: dict[str, Any], emit: Callable[[Any], None]) -> None:
    """Call one function, and say what became of it."""
    try:
        args, kwargs = values.decode([request["args"], list(request["kwargs"].items())], _place)
        result = _functions[request["role"]](*args, **dict(kwargs))
        if isinstance(result, Awaitable):
            import asyncio

            result = asyncio.run(_awaited(result))
        reply = {"value": values.Encoder(request["chars"]).encode(result)}
    except MemoryError:
        raise
    except values.NoForm as error:
        reply = {"formless": True, "message": str(error)}
    except values.TooLarge:
        reply = {"large": True}
    except BaseException as error:
        message = str(error)[:2000].encode(errors="backslashreplace").decode()
        reply = {"raised": type(error).__name__, "message": message, "outside": _reached_outside(error)}
    emit(reply)


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def _place(file: dict[str, str]) -> str:
    path = Path.cwd() / f"input-{next(_files)}" / Path(file["$file"]).name
    path.parent.mkdir()
    path.write_bytes(values.decode({"$bytes": file["$bytes"]}, _place))
    return str(path)


def _reached_outside(error: BaseException | None) -> bool:
    """Whether a failure began with a file, a socket or a variable, which a grant might have supplied."""
    for _ in range(20):
        if error is None or isinstance(error, OSError):
            break
        if (
            isinstance(error, KeyError)
            and error.args
            and str(error.args[0]).isupper()
            and error.args[0] not in os.environ
        ):
            return True
        error = error.__cause__ or error.__context__
    return isinstance(error, OSError)
