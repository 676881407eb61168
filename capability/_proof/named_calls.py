"""Plans that need no trial: for an operation that the caller names, or for the caller's own expression."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.ports import Operation
from capability._plans import Dialect
from capability._plans import tree as trees
from capability._plans.arguments import is_required
from capability._plans.tree import Slot, Tree
from capability._proof.arguments import Arranger, Given, given
from capability._proof.findings import opened
from capability._proof.operations import last_name, reference
from capability._ranking import words

_NEAR_NAMES = 6


def command_name(operation: Operation) -> str:
    """A console script's name, with which its documentation begins."""
    return operation.doc.partition(" ")[0]


def is_unreadable(operations: Sequence[Operation]) -> bool:
    """Whether a package has a module that tells its names only when it runs."""
    modules = [found for found in operations if not found.path and found.kind == "value" and found.parameters is None]
    return any(all(found.module != module.module or not found.path for found in operations) for module in modules[:3])


def named(symbol: str, operations: Sequence[Operation]) -> list[Operation]:
    """The operations that a symbol can mean, leaving out those with longer names. Raises UNKNOWN_SYMBOL."""
    wanted = symbol.strip().removesuffix("()").replace(":", ".")
    code = [operation for operation in operations if operation.kind != "script" and operation.path]
    scripts = [operation for operation in operations if operation.kind == "script"]
    tiers = (
        [found for found in code if found.symbol == wanted],
        [found for found in code if found.symbol.endswith(f".{wanted}") and found.kind in ("function", "class")],
        [found for found in scripts if command_name(found) == wanted],
        [found for found in code if f".{found.symbol}".endswith(f".{wanted}") or last_name(found) == wanted],
        [found for found in scripts if found.symbol == wanted],
        _through_a_longer_path(wanted, code),
        [found for found in code if found.path == "default" and words(last_name(found)) == words(wanted)],
    )
    if matches := next(filter(None, tiers), None):
        depth = min(found.symbol.count(".") for found in matches)
        return list({found.symbol: found for found in matches if found.symbol.count(".") == depth}.values())
    names = {last_name(found).lower(): found.symbol for found in reversed(code)}
    names |= {command_name(found).lower(): command_name(found) for found in scripts}
    last = wanted.rpartition(".")[2].lower()
    near = difflib.get_close_matches(last, names, _NEAR_NAMES, 0.6) or [name for name in names if last in name]
    shown = [names[name] for name in near or difflib.get_close_matches(last, names, _NEAR_NAMES, 0)][:_NEAR_NAMES]
    remedy = f"The nearest names are {', '.join(shown)}." if shown else "No public names were found in it."
    raise CapabilityError("UNKNOWN_SYMBOL", f"The package has no public {symbol!r}.", remedy, {"near": shown})


def _through_a_longer_path(wanted: str, code: Sequence[Operation]) -> list[Operation]:
    """A re-export is listed under its shortest name, and a caller may know the module that defines it."""

    def defined(found: Operation) -> str:
        module = (found.file or "").rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
        return f".{module}.{found.path}"

    return [found for found in code if "." in wanted and defined(found).endswith(f".{wanted}")]


def direct(
    dialect: Dialect,
    operation: Operation,
    operations: Sequence[Operation],
    arguments: Mapping[Slot, Any] | None,
    *,
    writes: bool = False,
) -> Tree:
    """The plain call of an operation. Without arguments, it is written for the parameters that it requires.

    With `writes`, a function that requires one argument more than it is given gets the output path.
    """
    lacks_one = operation.parameters and _required(operation) == len(arguments or ()) + 1
    if writes and operation.kind == "function" and lacks_one:
        call = Arranger(dialect, operation).obvious([*_values(arguments or {}, 0), Given(trees.OUT)])
        if call:
            return call.call(reference(operation))
    if operation.kind == "script":
        return {"script": command_name(operation), "of": reference(operation)}
    if operation.kind == "value" and not arguments:
        return reference(operation)
    path, _, member = operation.path.rpartition(".")
    owner = next((o for o in operations if (o.module, o.path, o.kind) == (operation.module, path, "class")), None)
    if operation.kind not in ("method", "property") or not owner:
        return opened(_call(dialect, reference(operation), operation, _values(arguments, _required(operation))))
    values = _values(arguments, _required(owner) + _required(operation))
    room = sum(p.kind in ("positional", "either") for p in owner.parameters or ())
    split = max(_required(owner), min(len(values) - _required(operation), room))
    target = trees.get(_call(dialect, reference(owner), owner, values[:split]), member)
    return target if operation.kind == "property" else _call(dialect, target, operation, values[split:])


def own_plan(
    dialect: Dialect, need: Need, operations: Sequence[Operation], arguments: Mapping[Slot, Any] | None
) -> Tree:
    """The caller's expression as a plan. Raises INVALID_CALL."""
    modules = {operation.module for operation in operations}
    tree = dialect.parse(need.call or "", modules, [slot for slot in arguments or () if isinstance(slot, str)])
    roots = {module.partition(".")[0] for module in modules}
    if roots and roots.isdisjoint(module.partition(".")[0] for module in trees.modules(tree)):
        remedy = f"Its modules are imported as {', '.join(sorted(roots)[:_NEAR_NAMES])}."
        raise CapabilityError("INVALID_CALL", "The call uses nothing from the package.", remedy)
    if trees.writes(tree) and not need.out:
        raise CapabilityError("INVALID_CALL", "The call uses `out`, but no file was named.", "Add --out FILE.")
    used = trees.slots(tree)
    if arguments is not None and not all(isinstance(slot, str) for slot in arguments) and set(used) != set(arguments):
        missing = [trees.letter(slot) for slot in used if slot not in arguments]
        unused = [trees.letter(slot) for slot in arguments if slot not in used]
        cause = f"uses {missing[0]}, which the input lacks" if missing else f"leaves out the argument {unused[0]}"
        raise CapabilityError("INVALID_CALL", f"The call {cause}.", "An array's items are called a, b, c in order.")
    return tree


def _required(operation: Operation) -> int:
    return 1 if operation.parameters is None else sum(map(is_required, operation.parameters))


def _values(arguments: Mapping[Slot, Any] | None, required: int) -> list[Given]:
    if arguments is None:
        return [Given(trees.arg(position)) for position in range(required)]
    return [given(slot, value)._replace(tree=trees.arg(slot)) for slot, value in arguments.items()]


def _call(dialect: Dialect, target: Tree, operation: Operation, values: list[Given]) -> Tree:
    args = [value.tree for value in values if not value.name]
    call = trees.call(target, args, {value.name: value.tree for value in values if value.name})
    obvious = Arranger(dialect, operation).obvious(values)
    converted = obvious and any("arg" not in tree for tree in (*obvious.args, *obvious.kwargs.values()))
    if obvious and (converted or (dialect.constructs and len(obvious.args) > len(args))):
        call = obvious.call(target)
    call |= {"new": True} if dialect.constructs and operation.kind == "class" else {}
    return {"await": call} if operation.is_async else call
