"""What one module or namespace declares, imports and exports, in either module system."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from capability._plans import parts_of, text_of
from capability_binders.npm._mining.parsing import documented, field, first_part, has_word, name_of

EXPORTS = "exports"
_DECLARATIONS = frozenset(
    """function_declaration generator_function_declaration function_signature class_declaration
    abstract_class_declaration interface_declaration type_alias_declaration enum_declaration internal_module
    module""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Symbol:
    """A piece of syntax that a name stands for; or, with `source`, one export of another module, or all of it."""

    scope: "Scope"
    node: Node
    doc: str = ""
    source: str | None = None
    export: str | None = None
    is_type: bool = False  # reached as the type of a value, so that a class stands for its instances


Table = dict[str, list[Symbol]]


class Scope:
    """The statements of a file or of a namespace in it."""

    def __init__(self, path: Path, block: Node, parent: "Scope | None" = None) -> None:
        self.path, self.block, self.parent = path, block, parent
        self.declared: Table = defaultdict(list)
        self.assigned: dict[str, Table] = defaultdict(lambda: defaultdict(list))  # by `f`, `F.prototype` or `exports`
        self.whole: list[Symbol] = []  # what `module.exports` or `export =` is set to
        self.stars: list[Symbol] = []
        for statement, doc in documented(block):
            self._statement(statement, doc)
        if parent and not any(
            child.type == "export_statement" and not field(child, "declaration") for child in block.children
        ):
            self.assigned[EXPORTS] = self.declared  # a declared namespace exports all that is in it

    def _statement(self, node: Node, doc: str) -> list[str]:
        """Take in a statement, and return the names that it declares."""
        if node.type == "module" and (name := field(node, "name")) and name.type == "string":
            for statement, inner in documented(field(node, "body") or name):
                self._statement(statement, inner)
        elif node.type in _DECLARATIONS:
            self.declared[declared := name_of(field(node, "name"))].append(Symbol(self, node, doc))
            return [declared]
        elif node.type in ("lexical_declaration", "variable_declaration"):
            parts = [part for part in node.named_children if part.type == "variable_declarator"]
            return [name for part in parts for name in self._variable(part, doc)]
        elif node.type in ("ambient_declaration", "expression_statement", "sequence_expression"):
            return [name for part in node.named_children for name in self._statement(part, doc)]
        elif node.type == "export_statement":
            self._export(node, doc)
        elif node.type == "import_statement":
            self._import(node)
        elif node.type == "assignment_expression":
            self._assignment(node, doc)
        elif node.type == "call_expression":
            self._helper(node, doc)
        return []

    def _variable(self, node: Node, doc: str) -> list[str]:
        name, value = field(node, "name"), field(node, "value")
        if name and name.type == "object_pattern" and (source := required(value)):
            for part in name.named_children:
                key, local = field(part, "key") or part, field(part, "value") or part
                self.declared[text_of(local)].append(Symbol(self, part, source=source, export=name_of(key)))
            return []
        if value and value.type == "assignment_expression":
            self._assignment(value, doc, Symbol(self, name or value, doc))
        self.declared[text_of(name)].append(Symbol(self, node, doc))
        return [text_of(name)]

    def _import(self, node: Node) -> None:
        source = name_of(field(node, "source"))
        for part in (part for clause in node.named_children for part in (clause, *clause.named_children)):
            if part.type == "import_require_clause":
                link = Symbol(self, part, source=name_of(field(part, "source")))
                self.declared[text_of(first_part(part))].append(link)
            elif part.type == "identifier" and source:
                self.declared[text_of(part)].append(Symbol(self, part, source=source, export="default"))
            elif part.type == "namespace_import":
                self.declared[text_of(first_part(part))].append(Symbol(self, part, source=source))
            elif part.type == "named_imports":
                for item in part.named_children:
                    link = Symbol(self, item, source=source, export=name_of(field(item, "name")))
                    self.declared[text_of(field(item, "alias") or field(item, "name"))].append(link)

    def _export(self, node: Node, doc: str) -> None:
        exports, source = self.assigned[EXPORTS], name_of(field(node, "source")) or None
        parts = parts_of(node)
        if declaration := field(node, "declaration"):
            for name in self._statement(declaration, doc):
                exports["default" if has_word(node, "default") else name] = self.declared[name]
        elif value := field(node, "value"):
            exports["default"].append(Symbol(self, value, doc))
        elif has_word(node, "=") and parts:
            self.whole.append(Symbol(self, parts[0], doc))
        elif source and has_word(node, "*"):
            self.stars.append(Symbol(self, node, source=source))
        for part in parts:
            if part.type == "namespace_export":
                exports[name_of(first_part(part)) or "default"].append(Symbol(self, part, doc, source))
            for item in part.named_children if part.type == "export_clause" else ():
                if local := field(item, "name"):
                    symbol = Symbol(self, local, "", source, name_of(local) if source else None)
                    exports[name_of(field(item, "alias") or local)].append(symbol)

    def _assignment(self, node: Node, doc: str, named: Symbol | None = None) -> None:
        left, right = field(node, "left"), field(node, "right")
        if not left or not right:
            return
        target = re.sub(r"^module\.(?=exports\b)", "", re.sub(r"""\[['"]([\w$]+)['"]\]""", r".\1", text_of(left)))
        owner, _, name = target.rpartition(".")
        symbol = named or Symbol(self, right, doc)
        if right.type == "assignment_expression":
            self._assignment(right, doc, named)
        if text_of(right).endswith("void 0") and len(text_of(right).split("(")) == 1:
            return  # compilers announce each export this way
        if target == EXPORTS:
            self.whole = [symbol]
        elif owner:
            self.assigned[owner][name].append(symbol)
        else:
            self.declared[name].append(symbol)

    def _helper(self, node: Node, doc: str) -> None:
        """The calls with which compilers write exports in CommonJS."""
        callee, args = text_of(field(node, "function"))[-40:], arguments(node)
        to_exports = bool(args) and text_of(args[0]) in (EXPORTS, "module.exports")
        if callee.endswith("defineProperty") and to_exports and len(args) == 3:
            getter = re.search(r"(?:return|=>|value:)\s*([\w$.]+)", text_of(args[2]))
            start = args[2].start_byte
            value = getter and args[2].named_descendant_for_byte_range(start + getter.start(1), start + getter.end(1))
            self.assigned[EXPORTS][name_of(args[1])].append(Symbol(self, value or args[2], doc))
        elif callee.endswith(("exportStar", "__export")) and args and required(args[0]):
            self.stars.append(Symbol(self, args[0]))
        elif callee == "__export" and len(args) == 2:
            self.assigned[text_of(args[0])] |= {
                name_of(field(pair, "key")): [Symbol(self, body)]
                for pair in args[1].named_children
                if (arrow := field(pair, "value")) and (body := field(arrow, "body"))
            }
        elif callee == "Object.assign" and to_exports:
            self.stars += [Symbol(self, part) for part in args[1:]]


def arguments(call: Node) -> list[Node]:
    """What a call passes."""
    return parts_of(field(call, "arguments"))


def required(node: Node | None) -> str | None:
    """The module that a `require("...")` names."""
    if node and node.type == "call_expression" and text_of(field(node, "function")) in ("require", "import"):
        return next((name_of(part) for part in arguments(node) if part.type == "string"), None)
    return None
