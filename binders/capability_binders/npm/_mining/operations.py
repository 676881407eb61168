"""A package's exports and commands as operations."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from capability._plans import text_of
from capability.protocol import Operation, Parameter
from capability_binders.npm._mining.entries import Entry, Layout, commands
from capability_binders.npm._mining.manual import Manual
from capability_binders.npm._mining.parsing import documented, field, has_word, name_of
from capability_binders.npm._mining.scopes import Symbol, Table
from capability_binders.npm._mining.signatures import Signatures
from capability_binders.npm._mining.symbols import CLASSES, Meaning, Symbols, body_of

_PUBLIC = re.compile(r"(?!constructor$|prototype$)[a-zA-Z$][\w$]*")
_DATA = frozenset(
    """string number true false null array regex template_string predefined_type literal_type array_type tuple_type
    enum_declaration enum_assignment property_identifier object object_type interface_declaration new_expression
    unary_expression binary_expression""".split()  # noqa: SIM905
)
_ENTRIES = 60
_OPERATIONS = 6_000
_ECHOES = 40
_GROUP_DEPTH = 2


def mine(folder: Path, name: str, entries: Sequence[str] = ()) -> list[Operation]:
    """What the package in a folder offers; or, given `entries`, what those files export. `file` is relative to it.

    An entry point also comes as an operation with an empty path, whose `parameters` are None if it could not be read.
    """
    layout = Layout(folder)
    miner = _Miner(layout, Manual(folder, name))
    if entries:
        return [found for file in entries for found in miner.entry(Entry(name, layout.folder / file, None))]
    main, subpaths = layout.entry(name, "."), layout.subpaths(name)
    manifest = layout.manifest(layout.folder)
    scripts = commands(name, manifest)
    found = miner.entry(main) if main.code or main.types or not (subpaths or scripts) else []
    known = {operation.path.lower() for operation in found if operation.path}
    # Many packages offer each export again under its own name, and all of them again in another style.
    pending = [path for path in subpaths if re.sub(r"\W", "", Path(path).stem.lower()) not in known]
    files = {main.code}
    while pending and len(files) <= _ENTRIES and len(found) < _OPERATIONS:
        if (entry := layout.entry(name, path := pending.pop(0))).code and entry.code not in files:
            files.add(entry.code)
            listing, *more = miner.entry(entry)
            if sum(operation.path.lower() in known for operation in more) > max(_ECHOES, len(more) / 2):
                pending = [other for other in pending if not other.startswith(f"{path}/")]
            else:
                found += [*more, *([listing] if listing.parameters is None or not known else [])]
    about = manifest.get("description") if isinstance(manifest.get("description"), str) else ""
    return found + [
        Operation(module=name, path=file, kind="script", doc=f"{command} command. {about}".strip(), file=file, line=1)
        for command, file in scripts.items()
        if layout.is_file(layout.folder / file)
    ]


class _Miner:
    def __init__(self, layout: Layout, manual: Manual) -> None:
        self._layout, self._manual = layout, manual
        self._symbols = Symbols(layout)
        self._signatures = Signatures(self._symbols)
        self._module = ""
        self._returned: list[Symbol] = []
        self._classes: set[tuple[Path, int]] = set()
        self._left = _OPERATIONS

    def entry(self, entry: Entry) -> list[Operation]:
        """The entry point itself, then its exports. Types say most about each, and code says where it is."""
        self._module, gaps = entry.specifier, self._symbols.gaps
        typed, coded = (self._exports(path) for path in (entry.types, entry.code))
        found = [_joined(operation, coded.get(path)) for path, operation in typed.items()]
        found += [operation for path, operation in coded.items() if path not in typed and not (typed and "." in path)]
        found = [replace(operation, doc=operation.doc or self._manual.about(operation.path)) for operation in found]
        vague = not typed and any(o.path == "default" and o.parameters is None for o in found)
        is_read = any(o.kind != "value" for o in found) and gaps == self._symbols.gaps and not vague
        doc = self._manual.about("default")
        return [
            Operation(module=entry.specifier, path="", kind="value", parameters=() if is_read else None, doc=doc),
            *found,
        ]

    def _exports(self, path: Path | None) -> dict[str, Operation]:
        self._left = _OPERATIONS
        module = self._symbols.module(path)
        names = self._symbols.members(module)
        default = self._symbols.follow(names.pop("default", [])) or module[1:]
        found = [o for o in self._described("default", default, 0) if o.kind != "value"] if default else []
        # Whatever hangs on the default export is also an export by its own name.
        for name, symbols in (self._symbols.members(default) | names).items():
            found += self._named("", name, symbols, 0)
        return _by_path([*found, *self._of_results()])

    def _of_results(self) -> Iterator[Operation]:
        """The methods of what functions return, whose classes are often not exported."""
        returned, self._returned = self._returned, []
        for meaning in self._symbols.follow(returned):
            if isinstance(meaning, Symbol) and body_of(meaning.node) and (name := field(meaning.node, "name")):
                yield from (found for found in self._instance(name_of(name), [meaning]) if found.kind == "method")

    def _named(self, owner: str, name: str, symbols: list[Symbol], depth: int) -> Iterator[Operation]:
        if (
            _PUBLIC.fullmatch(name)
            and name != "default"
            and self._left > 0
            and (meanings := self._symbols.follow(symbols))
        ):
            yield from self._described(f"{owner}.{name}".lstrip("."), meanings, depth, symbols[0])

    def _described(
        self, path: str, meanings: list[Meaning], depth: int, site: Symbol | None = None
    ) -> Iterator[Operation]:
        definitions = [meaning for meaning in meanings if isinstance(meaning, Symbol)]
        members = self._symbols.members(meanings)
        calls, constructors = (
            _signatures(definitions, "call_signature"),
            _signatures(definitions, "construct_signature"),
        )
        classes = [found for found in definitions if found.node.type in CLASSES and not found.is_type]
        methods = {name.partition(".")[2]: found for name, found in members.items() if name.startswith("prototype.")}
        if classes or (constructors and not calls) or (calls and methods):
            instances = [replace(found, is_type=True) for found in classes]
            made = self._symbols.members(instances).get("constructor") or constructors or calls
            yield self._operation(path, "class", [*classes, *made], made)
            yield from self._instance(path, [*instances, methods])
        elif calls:
            yield self._operation(path, "function", [*calls, *definitions], calls)
        elif definitions or site:
            is_data = bool(members) or any(found.node.type in _DATA for found in definitions) or path.isupper()
            if not members or any(found.is_type for found in definitions):
                yield self._operation(
                    path, "value" if is_data else "function", [*definitions, *filter(None, [site])], []
                )
        for name, symbols in members.items() if depth < _GROUP_DEPTH and path != "default" else ():
            for operation in self._named(path, name, symbols, depth + 1):
                if operation.kind != "value" or name.isupper():
                    yield replace(operation, kind="static") if classes and operation.kind == "function" else operation

    def _instance(self, owner: str, meanings: list[Meaning]) -> Iterator[Operation]:
        """The methods and properties of a class's instances, listed once."""
        keys = {(meaning.scope.path, meaning.node.id) for meaning in meanings if isinstance(meaning, Symbol)}
        members: Table = {} if keys and keys <= self._classes else self._symbols.members(meanings)
        self._classes |= keys
        for name, symbols in members.items():
            if _PUBLIC.fullmatch(name) and self._left > 0:
                found = [meaning for meaning in self._symbols.follow(symbols) if isinstance(meaning, Symbol)]
                calls = _signatures(found, "call_signature")
                yield self._operation(f"{owner}.{name}", "method" if calls else "property", calls or symbols, calls)

    def _operation(self, path: str, kind: Any, definitions: list[Symbol], overloads: list[Symbol]) -> Operation:
        self._left -= 1
        first, doc = definitions[0], next((found.doc for found in definitions if found.doc), "")
        overloads = [replace(found, doc=found.doc or doc) for found in overloads]
        parameters: tuple[Parameter, ...] | None = None
        if overloads:
            parameters = self._signatures.parameters(
                overloads, lambda: self._manual.options(path), is_method=kind == "method"
            )
        returns = field(overloads[0].node, "return_type") if overloads else None
        if returns and overloads:
            self._returned.append(Symbol(overloads[0].scope, returns, is_type=True))
        tagged = re.search(r"@returns?\s+\{([^\n}]*)\}", doc)
        written = " ".join(text_of(returns).lstrip(":").split())[:200] or (tagged and tagged[1]) or None
        return Operation(
            module=self._module,
            path=path,
            kind=kind,
            parameters=parameters,
            returns=written,
            doc=doc,
            is_async=any(has_word(found.node, "async") for found in overloads)
            or (written or "").startswith("Promise<"),
            file=os.path.relpath(first.scope.path, self._layout.folder),
            line=first.node.start_point[0] + 1,
        )


def _signatures(definitions: list[Symbol], listed_as: str) -> list[Symbol]:
    """The ways to call, or to construct, something: its own, and those that its type lists."""
    found = []
    for definition in definitions:
        node = definition.node
        if field(node, "parameters") or field(node, "parameter"):
            constructs = node.type == "constructor_type"
            found += (
                [definition] if constructs == (listed_as == "construct_signature") and not has_word(node, "get") else []
            )
        elif node.type in ("object_type", "interface_declaration") and (body := body_of(node)):
            found += [Symbol(definition.scope, part, doc) for part, doc in documented(body) if part.type == listed_as]
    return found


def _by_path(operations: list[Operation]) -> dict[str, Operation]:
    found: dict[str, Operation] = {}
    for operation in operations:
        found.setdefault(operation.path, operation)
    return found


def _joined(typed: Operation, coded: Operation | None) -> Operation:
    if not coded:
        return typed
    return replace(
        typed,
        doc=typed.doc or coded.doc,
        file=coded.file,
        line=coded.line,
        parameters=coded.parameters if typed.parameters is None else typed.parameters,
    )
