"""What a capability's source shows without being run."""

import ast

from capability._providers.native.exports import Export

Function = ast.FunctionDef | ast.AsyncFunctionDef


def is_stub(source: bytes, export: Export) -> bool:
    """Whether the function can do nothing but raise NotImplementedError."""
    if not (function := _definition(source, export.entry.module)):
        return False
    for statement in function.body:
        if isinstance(statement, ast.Raise):
            return bool(statement.exc) and ast.unparse(statement).startswith("raise NotImplementedError")
        if any(isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in ast.walk(statement)):
            break
    return False


def untaken_fields(source: bytes, export: Export) -> list[str]:
    """The input fields for which the function has no parameter of that name."""
    function = _definition(source, export.entry.module)
    if not function or function.args.kwarg or function.decorator_list:
        return []
    names = {parameter.arg for parameter in (*function.args.args, *function.args.kwonlyargs)}
    return [name for name in (export.manifest.input or {}).get("properties", ()) if name not in names]


def parameter_order(source: bytes, export: Export) -> tuple[str, ...] | None:
    """The function's positional parameters, if they are the manifest's fields under the same names."""
    function = _definition(source, export.entry.module)
    fields = (export.manifest.input or {}).get("properties", {})
    if not function or function.args.vararg or function.decorator_list or untaken_fields(source, export):
        return None
    names = tuple(parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args))
    return names if fields and not (function.args.kwarg and set(names) - fields.keys()) else None


def _definition(source: bytes, target: str) -> Function | None:
    """None if the function is re-exported or can't be parsed here; running it will tell."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return None
    name = target.partition(":")[2]
    return next((node for node in reversed(module.body) if isinstance(node, Function) and node.name == name), None)
