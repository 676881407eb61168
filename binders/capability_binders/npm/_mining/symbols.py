"""Following names through aliases, re-exports and types to the syntax that defines them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tree_sitter import Node

from capability._plans import text_of
from capability.protocol import checkpoint, limits
from capability_binders.npm._mining.entries import Layout
from capability_binders.npm._mining.parsing import documented, field, first_part, has_word, name_of, parse
from capability_binders.npm._mining.scopes import EXPORTS, Scope, Symbol, Table, arguments, required

Meaning = Symbol | Table  # a name can mean several things at once: overloads, a function and its properties

CLASSES = ("class", "class_declaration", "abstract_class_declaration")
_NAMES = ("identifier", "type_identifier", "shorthand_property_identifier")
_PATHS = ("member_expression", "nested_identifier", "nested_type_identifier")
_WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "parenthesized_type", "readonly_type")
_ONLY_TYPES = ("interface_declaration", "type_alias_declaration")
_HOLDERS = ("variable_declarator", "property_signature", "public_field_definition", "field_definition", "pair")
_SAME_FIELDS = ("Partial", "Readonly", "Required", "Omit", "Pick", "NonNullable")
_PASSING_ON = re.compile(r"(_interopRequire\w+|__import(Default|Star)|__toESM|__toCommonJS|Object\.(freeze|assign))$")
_DEPTH = 40
_READ_BYTES = 16 * limits.MIB
_STEPS = 600_000


class Symbols:
    """Reads a package's files as names lead to them, within a budget that circular or huge packages can't pass."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._scopes: dict[tuple[Path, int], Scope] = {}
        self._modules: dict[Path, list[Meaning]] = {}
        self._imports: dict[tuple[Path, str], Path | None] = {}
        self._open: set[tuple[Path, int, bool]] = set()
        self._bytes = self._steps = 0
        self.gaps = 0
        """How often a module's exports could not all be read."""

    def module(self, path: Path | None) -> list[Meaning]:
        """What importing a file gives."""
        if path and path not in self._modules:
            checkpoint()
            self._modules[path] = []
            source = self._layout.read(path) if self._bytes < _READ_BYTES else b""
            self._bytes += len(source)
            self._modules[path] = self._exported(Scope(path, parse(source, path.suffix).root_node))
        return self._modules[path] if path else []

    def follow(self, symbols: Sequence[Symbol]) -> list[Meaning]:
        """The definitions behind some symbols. One without a comment takes that of the name that led to it."""
        found: list[Meaning] = []
        for symbol in symbols:
            key = (symbol.scope.path, symbol.node.id, symbol.is_type)
            self._steps += 1
            if key in self._open or len(self._open) > _DEPTH or self._steps > _STEPS:
                continue
            self._open.add(key)
            for meaning in self._follow(symbol):
                bare = isinstance(meaning, Symbol) and symbol.doc and not meaning.doc
                found.append(replace(meaning, doc=symbol.doc) if bare and isinstance(meaning, Symbol) else meaning)
            self._open.remove(key)
        return found

    def members(self, meanings: Sequence[Meaning], depth: int = 0) -> Table:
        """The properties of some definitions, inherited ones included."""
        table: Table = {}
        for meaning in meanings:
            if isinstance(meaning, dict):
                table = meaning | table
                continue
            own: Table = {}
            for name, symbol in _own_members(meaning):
                own.setdefault(name, []).append(symbol)
            bases = self.follow(list(_bases(meaning))) if depth < limits.FOLDER_DEPTH else []
            table |= self.members(bases, depth + 1) | own
        return table

    def _exported(self, scope: Scope) -> list[Meaning]:
        table: Table = {}
        whole = self.follow(scope.whole)
        for star in scope.stars:
            names = self.members(self.follow([star]))
            self.gaps += not names
            table |= {name: symbols for name, symbols in names.items() if name != "default"}
        return [table | scope.assigned[EXPORTS], *whole]

    def _follow(self, symbol: Symbol) -> list[Meaning]:
        node, kind = symbol.node, symbol.node.type
        parts = [part for part in node.named_children[: _DEPTH * 10] if part.type != "comment"]

        def at(*nodes: Node | None, is_type: bool = symbol.is_type) -> list[Meaning]:
            return self.follow([Symbol(symbol.scope, part, is_type=is_type) for part in nodes if part])

        if source := symbol.source or required(node):
            return self._imported(symbol, source)
        if kind in _NAMES:
            return self._named(symbol, text_of(node))
        if kind in _PATHS and len(parts) > 1:
            if text_of(node) == "module.exports":
                return self._named(symbol, EXPORTS)
            owner = at(parts[0], is_type=False)
            return self._member(owner, text_of(parts[-1]), symbol.is_type) or [symbol]
        if kind in _WRAPPERS or kind in ("type_annotation", "type_query"):
            return at(*parts[:1], is_type=kind == "type_annotation" or (symbol.is_type and kind != "type_query"))
        if kind in _HOLDERS:
            value = field(node, "value")
            typed = at(field(node, "type")) if not value or not field(value, "body") else []
            return typed or at(value, is_type=False) or [symbol]
        if kind in _ONLY_TYPES and not symbol.is_type:
            return []
        if kind in ("type_alias_declaration", "assignment_expression"):
            return at(field(node, "value") or field(node, "right"))
        if kind in ("union_type", "intersection_type"):
            return at(*parts)
        if kind == "generic_type" and len(parts) > 1:
            return at(first_part(parts[1]) if text_of(parts[0]) in _SAME_FIELDS else parts[0])
        if kind == "new_expression":
            return [m for m in at(parts[0], is_type=True) if isinstance(m, Symbol) and m.node.type in CLASSES] or [
                symbol
            ]
        if kind == "call_expression" and _PASSING_ON.search(text_of(parts[0])[-40:]):
            return at(*arguments(node))
        if kind in ("internal_module", "module") and (body := field(node, "body")):
            if (key := (symbol.scope.path, body.id)) not in self._scopes:
                self._scopes[key] = Scope(symbol.scope.path, body, symbol.scope)
            return self._exported(self._scopes[key])
        return [symbol]

    def _imported(self, symbol: Symbol, source: str) -> list[Meaning]:
        if (key := (symbol.scope.path, source)) not in self._imports:
            self._imports[key] = self._layout.imported(*key)
        if not (module := self.module(self._imports[key])):
            return [replace(symbol, source=None)]
        return self._member(module, symbol.export, symbol.is_type) if symbol.export else module

    def _member(self, owner: list[Meaning], name: str, is_type: bool) -> list[Meaning]:
        if symbols := self.members(owner).get(name):
            return self.follow([replace(symbol, is_type=is_type) for symbol in symbols])
        return owner if name == "default" else []  # CommonJS's whole is its default export

    def _named(self, symbol: Symbol, name: str) -> list[Meaning]:
        scope: Scope | None = symbol.scope
        while scope and name not in scope.declared and name not in scope.assigned:
            scope = scope.parent
        if not scope:
            return [symbol]
        found = self.follow([replace(other, is_type=symbol.is_type) for other in scope.declared.get(name, ())])
        properties = dict(scope.assigned.get(name, {}))
        if methods := scope.assigned.get(f"{name}.prototype"):
            properties |= {f"prototype.{key}": symbols for key, symbols in methods.items()}
        return [*found, properties] if properties else found


def body_of(node: Node) -> Node | None:
    """The block that lists a definition's members."""
    if node.type in ("object", "object_type"):
        return node
    return field(node, "body") if node.type in (*CLASSES, "interface_declaration", "enum_declaration") else None


def _own_members(owner: Symbol) -> Iterator[tuple[str, Symbol]]:
    body = body_of(owner.node)
    for node, doc in documented(body) if body else ():
        key = field(node, "name") or field(node, "key") or field(node, "property")
        key = node if node.type in ("shorthand_property_identifier", "property_identifier") else key
        hidden = any(text_of(part) in ("private", "protected") for part in node.children[:1])
        fitting = owner.node.type not in CLASSES or has_word(node, "static") != owner.is_type
        if key and fitting and not hidden and not has_word(node, "set") and node.type != "index_signature":
            yield name_of(key), Symbol(owner.scope, node, doc)


def _bases(owner: Symbol) -> Iterator[Symbol]:
    """What a class or interface extends, and what an object spreads."""
    for part in owner.node.named_children if body_of(owner.node) else ():
        if part.type == "class_heritage" and (first := first_part(part)) and first.type != "implements_clause":
            yield Symbol(owner.scope, field(first, "value") or first, is_type=owner.is_type)
        elif part.type in ("extends_type_clause", "spread_element"):
            yield from (Symbol(owner.scope, base, is_type=owner.is_type) for base in part.named_children)
