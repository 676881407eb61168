"""A caller's own expression, as in `--call`, read into a plan. Nothing in it is evaluated here."""

import ast
import sys
import sysconfig
from collections.abc import Collection, Sequence
from pathlib import Path

import libcst as cst

from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.text import clip
from capability._plans import tree as trees
from capability._plans.python.syntax import builtin
from capability._plans.tree import Slot, Tree

_BUILTINS = frozenset(
    """abs all any bin bool bytearray bytes chr complex dict divmod enumerate filter float format frozenset hex int
    isinstance iter len list map max min next oct open ord pow range reversed round set slice sorted str sum tuple vars
    zip""".split()  # noqa: SIM905
)
_CONSTANTS = {"True": True, "False": False, "None": None}
_OPERATORS: dict[type[cst.CSTNode], str] = {
    cst.Add: "add",
    cst.Subtract: "sub",
    cst.Multiply: "mul",
    cst.Divide: "truediv",
    cst.FloorDivide: "floordiv",
    cst.Modulo: "mod",
    cst.Power: "pow",
    cst.MatrixMultiply: "matmul",
    cst.BitAnd: "and_",
    cst.BitOr: "or_",
    cst.BitXor: "xor",
    cst.LeftShift: "lshift",
    cst.RightShift: "rshift",
    cst.LessThan: "lt",
    cst.Equal: "eq",
    cst.LessThanEqual: "le",
    cst.NotEqual: "ne",
    cst.GreaterThan: "gt",
    cst.GreaterThanEqual: "ge",
    cst.Is: "is_",
    cst.IsNot: "is_not",
    cst.Minus: "neg",
    cst.Plus: "pos",
    cst.BitInvert: "invert",
    cst.Not: "not_",
}
_ADVICE = "Write one expression of calls, attributes, subscripts, operators and literals over the arguments a, b, c."


def parse(source: str, modules: Collection[str], named: Collection[str] = ()) -> Tree:
    """Read an expression over a library's `modules`, the caller's `named` arguments, `a` to `z`, and `out`.

    Any other name is taken for a module to import. Raises INVALID_CALL.
    """
    if len(source) > limits.CALL_CHARS:
        raise CapabilityError("INVALID_CALL", f"The call is longer than {limits.CALL_CHARS:,} characters.")
    try:
        # libcst's parser recurses in native code, so Python's own, which has a bound, goes first.
        compile(source.strip(), "--call", "eval", ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        tree = _Reader(modules, named).read(cst.parse_expression(source.strip()))
        trees.validate(tree)
    except (SyntaxError, ValueError, cst.ParserSyntaxError, cst.CSTValidationError) as error:
        cause = getattr(error, "msg", None) or getattr(error, "message", None) or error
        raise CapabilityError("INVALID_CALL", f"The call is not a Python expression: {cause}.", _ADVICE) from None
    except (RecursionError, MemoryError):
        raise CapabilityError("INVALID_CALL", "The call is nested too deeply.") from None
    except CapabilityError as error:
        if error.code == "INVALID_CALL":
            raise
        cause = "is nested too deeply" if error.code == "INVALID_PLAN" else f"has a bad constant. {error.message}"
        raise CapabilityError("INVALID_CALL", f"The call {cause.rstrip('.')}.") from None
    return tree


class _Reader:
    def __init__(self, modules: Collection[str], named: Collection[str]) -> None:
        self._modules = {module.rsplit(".", cut)[0] for module in modules for cut in range(module.count(".") + 1)}
        self._named = named
        self._loops: list[str] = []

    def read(self, node: cst.BaseExpression) -> Tree:
        match node:
            case cst.Name(value=name):
                return self._name(name)
            case cst.Integer() | cst.Float() | cst.SimpleString() | cst.ConcatenatedString():
                if node.evaluated_value is not None:
                    return trees.const(json_values.plain(node.evaluated_value))
            case cst.Attribute():
                return self._attribute(self.read(node.value), node.attr.value)
            case cst.Call():
                return self._call(node)
            case cst.Subscript(slice=parts):
                keys = [self._key(part.slice) for part in parts]
                single = len(keys) == 1 and not isinstance(parts[0].comma, cst.Comma)
                return {"item": keys[0] if single else {"tuple": keys}, "of": self.read(node.value)}
            case cst.List():
                return {"list": self._elements(node.elements)}
            case cst.Tuple():
                return {"tuple": self._elements(node.elements)}
            case cst.Set():
                return builtin("set", {"list": self._elements(node.elements)})
            case cst.Dict():
                return self._mapping(node)
            case cst.ListComp() | cst.GeneratorExp():
                return self._each(node)
            case cst.Await():
                return {"await": self.read(node.expression)}
            case cst.UnaryOperation():
                operand = self.read(node.expression)
                if isinstance(node.operator, cst.Minus) and type(operand.get("const")) in (int, float):
                    return trees.const(-operand["const"])
                return _operation(_OPERATORS[type(node.operator)], operand)
            case cst.BinaryOperation():
                return _operation(_OPERATORS[type(node.operator)], self.read(node.left), self.read(node.right))
            case cst.Comparison(comparisons=[test]):
                left, right = self.read(node.left), self.read(test.comparator)
                if type(test.operator) in _OPERATORS:
                    return _operation(_OPERATORS[type(test.operator)], left, right)
                inside = _operation("contains", right, left)
                return inside if isinstance(test.operator, cst.In) else _operation("not_", inside)
        raise _refusal(node)

    def _name(self, name: str) -> Tree:
        if self._loops and name == self._loops[-1]:
            return trees.IT
        if name in self._loops:
            raise CapabilityError("INVALID_CALL", f"An inner comprehension can't use {name} from the outer one.")
        if name in _CONSTANTS:
            return trees.const(_CONSTANTS[name])
        if name in self._modules:
            return trees.ref(name)
        slot: Slot | None = name if name in self._named else ord(name) - 97 if len(name) == 1 else None
        if isinstance(slot, str) or (slot is not None and 0 <= slot < 26):
            return trees.arg(slot)
        if name in _BUILTINS:
            return trees.ref("builtins", name)
        return trees.OUT if name == "out" else trees.ref(_public(name))

    def _attribute(self, owner: Tree, name: str) -> Tree:
        if "module" not in owner:
            return trees.get(owner, _public(name))
        module = f"{owner['module']}.{_public(name)}"
        if not owner["path"] and (module in self._modules or _is_standard(module)):
            return trees.ref(module)
        return trees.ref(owner["module"], f"{owner['path']}.{name}".lstrip("."))

    def _call(self, node: cst.Call) -> Tree:
        target = self.read(node.func)
        if "module" in target and not target["path"]:  # `slugify.slugify` is a function first and a module second
            parent, _, name = target["module"].rpartition(".")
            if not parent:
                cause = f"The call uses {name}(), which is not a built-in that plans have."
                raise CapabilityError("INVALID_CALL", cause, "Write a library's function with its module.")
            target = trees.ref(parent, name)
        args: list[Tree] = []
        kwargs: dict[str, Tree] = {}
        named: Tree = {}
        for argument in node.args:
            value = self.read(argument.value)
            if argument.keyword and argument.keyword.value not in kwargs:
                kwargs[argument.keyword.value] = value
            elif argument.star == "**" and not named:
                named = {"named": value}
            elif argument.keyword or argument.star == "**":
                raise CapabilityError("INVALID_CALL", "The call repeats a keyword or `**`.")
            else:
                args.append({"spread": value} if argument.star else value)
        if target == trees.ref("asyncio", "run") and len(args) == 1:
            return {"await": args[0]}
        return trees.call(target, args, kwargs) | named

    def _key(self, key: cst.BaseSlice) -> Tree:
        if isinstance(key, cst.Slice):
            bounds = (key.lower, key.upper, key.step)
            return builtin("slice", *(self.read(bound) if bound else trees.const(None) for bound in bounds))
        if isinstance(key, cst.Index) and not key.star:
            return self.read(key.value)
        raise _refusal(key)

    def _elements(self, elements: Sequence[cst.BaseElement]) -> list[Tree]:
        values = [(isinstance(element, cst.StarredElement), self.read(element.value)) for element in elements]
        return [{"spread": value} if starred else value for starred, value in values]

    def _mapping(self, node: cst.Dict) -> Tree:
        pairs = []
        for element in node.elements:
            if not isinstance(element, cst.DictElement):
                raise _refusal(node)
            pairs.append([self.read(element.key), self.read(element.value)])
        if all(isinstance(key.get("const"), str) for key, _ in pairs):
            return {"object": {key["const"]: value for key, value in pairs}}
        return builtin("dict", {"list": [{"tuple": pair} for pair in pairs]})

    def _each(self, node: cst.ListComp | cst.GeneratorExp) -> Tree:
        loop = node.for_in
        if loop.ifs or loop.inner_for_in or loop.asynchronous or not isinstance(loop.target, cst.Name):
            raise _refusal(node)
        items = self.read(loop.iter)
        self._loops.append(loop.target.value)
        body = self.read(node.elt)
        self._loops.pop()
        return {"each": body, "of": items}


def _operation(name: str, *operands: Tree) -> Tree:
    return trees.call(trees.ref("operator", name), operands)


def _public(name: str) -> str:
    if name.startswith("__"):
        raise CapabilityError("INVALID_CALL", f"The call uses {name}, which is not public.")
    return name


def _is_standard(module: str) -> bool:
    path = Path(sysconfig.get_path("stdlib"), *module.split("."))
    return module.partition(".")[0] in sys.stdlib_module_names and (path.is_dir() or path.with_suffix(".py").exists())


def _refusal(node: cst.CSTNode) -> CapabilityError:
    written = clip(cst.Module(()).code_for_node(node), 60)
    return CapabilityError("INVALID_CALL", f"A call plan can't hold `{written}`.", _ADVICE)
