"""Which modules and names are public, and the shortest way to each."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capability.protocol import checkpoint
from capability_binders.pypi._mining.modules import Definition, Module, Modules, Text, Thing, Unknown
from capability_binders.pypi._mining.scopes import Import

_HIDDEN = re.compile(r"_.*|tests?|test_.*|.*_tests?|conftest|setup|vendor(ed)?|extern|third_?party")
_HIDDEN_BESIDE_OTHERS = re.compile(r"testing|benchmarks?|examples?|docs?|scripts|bin")
_DEEPEST_PACKAGE = 12
_PORTIONS = 8


@dataclass(frozen=True)
class Export:
    """A public way to reach something."""

    module: Module
    path: str
    meanings: list[Thing]

    @property
    def depth(self) -> int:
        """How many dots its full name has."""
        return self.module.name.count(".") + self.path.count(".") + 1


class Surface:
    """The public side of some top-level modules."""

    def __init__(self, modules: Modules, tops: Sequence[Module]) -> None:
        self._modules = modules
        self._own = {module.name: module for top in tops for module in _family(top, hidden=True)}
        self._tops = {top.name for top in tops}
        self.public = sorted((module for top in tops for module in _family(top)), key=lambda item: item.name.count("."))
        self._public = {module.name for module in self.public}

    def exports(self) -> list[Export]:
        """Each public thing once for each name that it goes by, shallowest first."""
        best: dict[tuple[object, str], tuple[tuple[int, bool], Export]] = {}
        for module in self.public:
            checkpoint()
            for export in self._offered(module, module, ""):
                first = export.meanings[0]
                at_home = any(isinstance(item, Definition) and item.text.module is module for item in export.meanings)
                key, rank = (first, export.path.rpartition(".")[2]), (export.depth, not at_home)
                if key not in best or rank < best[key][0]:
                    best[key] = rank, export
        return sorted((export for _, export in best.values()), key=lambda export: export.depth)

    def needs_import(self, module: Module) -> bool:
        """Whether a module has names that only importing it would show."""
        if module.opaque or any(star.opaque for text in module.texts for star in self._modules.stars(text)):
            return True
        return any(re.search(r"globals\(\)(\[.*\] =|\.update)", text.source) for text in module.texts)

    def _offered(self, module: Module, holder: Module, prefix: str) -> Iterator[Export]:
        for name in self._names(holder):
            meanings = self._modules.meanings(holder, name)
            if meanings and isinstance(inner := meanings[0], Module):
                # A private module under a public name, as in `from . import _impl as tools`.
                if not prefix and inner.name in self._own and inner.name not in self._public:
                    yield from self._offered(module, inner, f"{name}.")
            elif name not in holder.children or meanings:
                yield Export(module, prefix + name, meanings or [Unknown(holder.name, name)])

    def _names(self, module: Module) -> list[str]:
        names, sure = self._modules.listed(module) or ([], False)
        if not sure or all(name in module.children for name in names):
            names = [*names, *self._modules.lazy(module)]
            for text in module.texts:
                names += [name for name in text.scope.names if self._is_offered(text, name)]
                names += [name for star in self._modules.stars(text) for name in self._starred(module, star)]
        gone = module.texts[-1].scope.unlisted if module.texts else set()
        return [name for name in dict.fromkeys(names) if name.isidentifier() and name[0] != "_" and name not in gone]

    def _is_offered(self, text: Text, name: str) -> bool:
        """Whether a name in a module without `__all__` is there for its users, rather than for its own code."""
        bound = text.scope.names[name]
        imports = [item for item in bound if isinstance(item, Import)]
        if any(not isinstance(item, Import | ast.Assign) for item in bound) or not imports:
            return not (text.is_stub and self._only_in_stub(text, name))
        first, module = imports[0], text.module
        if first.typing_only and "__getattr__" not in text.scope.names:
            return False
        if first.module in self._own:
            return first.exported or bool(module.folders) or module.name in self._tops or self._is_closed(first.module)
        # From another distribution: only if it is said outright, or if this module is no more than a front for it.
        return bool(self._modules.find(first.module)) and (first.exported or _is_front(text))

    def _only_in_stub(self, stub: Text, name: str) -> bool:
        """Stubs declare aliases and protocols that do not exist when the module runs."""
        source = stub.module.texts[-1]
        if source is stub or isinstance(stub.scope.names[name][0], ast.FunctionDef | ast.AsyncFunctionDef):
            return False
        return name not in source.source and not source.scope.stars and "__getattr__" not in source.scope.names

    def _is_closed(self, name: str) -> bool:
        return name not in self._public or self._own[name].opaque

    def _starred(self, module: Module, star: Module) -> Iterator[str]:
        if star.name not in self._own and not (module.name in self._tops or _is_front(module.texts[-1])):
            return
        listed = set((self._modules.listed(star) or ([], False))[0])
        for name in self._modules.starred(star):
            first = next(iter(self._modules.meanings(star, name)), None)
            origin = first.text.module.name if isinstance(first, Definition) else getattr(first, "module", "")
            if name in listed or origin in self._own or origin.partition(".")[0] == star.name.partition(".")[0]:
                yield name


def top_modules(folder: Module) -> list[Module]:
    """The public modules at the top of a wheel. A folder without Python in it is not one."""
    code = [top for top in folder.children.values() if any(item.files.keys() & {"py", "so"} for item in _family(top))]
    found = [top for top in code if not top.name.startswith("_")]
    shown = [top for top in found if not _HIDDEN.fullmatch(top.name) and not _HIDDEN_BESIDE_OTHERS.fullmatch(top.name)]
    return [inner for top in shown or found for inner in _portions(top)]


def _portions(module: Module) -> list[Module]:
    """A namespace package is shared with other wheels, so what a wheel owns lies below it."""
    inner = [child for child in module.children.values() if not _HIDDEN.fullmatch(child.name.rpartition(".")[2])]
    if module.files or not inner or len(inner) > _PORTIONS:
        return [module]
    return [portion for child in inner if child.files or child.children for portion in _portions(child)]


def _family(module: Module, *, hidden: bool = False) -> Iterator[Module]:
    yield module
    for name, child in module.children.items() if module.name.count(".") < _DEEPEST_PACKAGE else ():
        if hidden or not (
            _HIDDEN.fullmatch(name) or _HIDDEN_BESIDE_OTHERS.fullmatch(name) or child.files.keys() == {"pyi"}
        ):
            yield from _family(child, hidden=hidden)


def _is_front(text: Text) -> bool:
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return text.module.name.count(".") == 0 and not any(isinstance(b[0], kinds) for b in text.scope.names.values())
