"""Several packages that were locked together, laid out for code that is none of theirs."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from capability.protocol import Binding, Host
from capability_binders.pypi._bytecode import precompile
from capability_binders.pypi._mining.modules import Module, Modules
from capability_binders.pypi._mining.surface import top_modules
from capability_binders.pypi._references import wanted_by
from capability_binders.pypi._site import Site


class Environment:
    """A site, and the modules in it. Nothing is imported to find them."""

    def __init__(self, host: Host, binding: Binding, site: Site) -> None:
        self._host, self._binding, self._site = host, binding, site
        self._top = Modules([tree.path for tree in site.wheels]).top

    @property
    def paths(self) -> list[Path]:
        """The folders for `sys.path`."""
        return self._site.paths

    def main_modules(self) -> list[str]:
        """The module of each package that was asked for by name, where it has just one."""
        return self._main_modules

    def module_of(self, name: str, /) -> str | None:
        """The longest start of a dotted name that is a module here. A namespace that wheels share is none."""
        module: Module = self._top
        found = None
        for part in name.split("."):
            if part not in module.children:
                return found
            module = module.children[part]
            found = module.name if found or module.files else None
        return module.name

    def compile(self, modules: Sequence[str], /) -> None:
        """Add the bytecode that importing these modules needs, if that is worth the time."""
        precompile(self._host, self._binding, self._site.trees, modules)

    def verify(self) -> None:
        """Hash every file again."""
        self._site.verify()

    def close(self) -> None:
        """Allow the folders to be pruned."""
        self._site.close()

    @cached_property
    def _main_modules(self) -> list[str]:
        named = {f"pypi:{item.name}" for item in wanted_by(self._binding)}
        pairs = zip(self._binding.artifacts, self._site.wheels, strict=True)
        tops = (top_modules(Modules([tree.path]).top) for artifact, tree in pairs if artifact.name in named)
        return [modules[0].name for modules in tops if len(modules) == 1]
