"""One capability of a project: its manifest, where its code is, and what it asks to be granted."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from capability._model import exchange, schemas
from capability._model.base import Model
from capability._model.binding import Contract
from capability._model.credentials import looks_secret
from capability._model.errors import CapabilityError
from capability._model.exchange import Closed, Manifest
from capability._model.hosts import grant
from capability._model.need import Example
from capability._store.context_registry import context_files
from capability._system.settings import Settings

_RESERVED = ("HOME", "TMPDIR")


class Wishes(Closed):
    """The folders, variables and hosts that a manifest names. Each needs its effect to be declared."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    variables: tuple[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], ...] = ()
    hosts: tuple[Annotated[str, AfterValidator(grant)], ...] | None = None  # without them, the network is granted whole


class Terms(Model):
    """The keys of a manifest's `metadata` that have a meaning here."""

    examples: tuple[Example, ...] = ()
    grants: Wishes = Wishes()
    positional: tuple[str, ...] | None = None
    intents: tuple[str, ...] = ()


class Entry(Closed):
    """The functions of a capability, each as `module:name`."""

    module: str
    verify: str | None = None
    rollback: str | None = None

    def functions(self) -> dict[str, str]:
        """Each function by its role."""
        return {"run" if role == "module" else role: target for role, target in self.document().items()}


class Export(Model):
    """A manifest with its code's place."""

    manifest: Manifest
    entry: Entry
    parameters: tuple[str, ...] | None = None  # in order, where the source shows them

    @property
    def terms(self) -> Terms:
        """What the manifest's metadata says. Raises INVALID_MANIFEST."""
        return exchange.load(
            Terms, self.manifest.metadata or {}, f"The metadata of {self.manifest.id}", "INVALID_MANIFEST"
        )

    def contract(self) -> Contract:
        """The manifest as a function's contract: by default, its fields are the parameters in order."""
        schema, positional = self.manifest.input, self.terms.positional if self.parameters is None else self.parameters
        if positional is None and (not schema or "properties" in schema):
            positional = tuple(schema["properties"]) if schema else ("*args",)
        contract = self.manifest.contract()
        metadata = {key: value for key, value in (contract.metadata or {}).items() if key not in Terms.model_fields}
        return contract.replace(positional=positional, metadata=metadata or None)

    def faults(self) -> list[str]:
        """The ways in which the manifest contradicts itself."""
        effects, wishes, contract = set(self.manifest.effects or ()), self.terms.grants, self.contract()
        found = ["it declares no effects; write [] for none"] if self.manifest.effects is None else []
        needs = [(folder, "filesystem.read") for folder in wishes.read]
        needs += [(folder, "filesystem.write") for folder in wishes.write]
        needs += [(folder, "secrets.read") for folder in (*wishes.read, *wishes.write) if re.match(r"~/\.", folder)]
        needs += [(host, "network.connect") for host in wishes.hosts or ()]
        for name in wishes.variables:
            needs.append(
                (name, "secrets.read" if looks_secret(name) or "secrets.read" in effects else "environment.read")
            )
        found += [f"it names {what} without declaring {effect}" for what, effect in needs if effect not in effects]
        found += [f"it names {name}, which the sandbox sets itself" for name in wishes.variables if name in _RESERVED]
        for folder in (*wishes.read, *wishes.write):
            if not folder.startswith(("/", "~/")) or ".." in Path(folder).parts or "\0" in folder:
                found.append(f"the folder {folder!r} must start with / or ~/ and hold no ..")
        for number, example in enumerate(self.terms.examples, 1):
            found += [
                f"example {number} misfits the input schema: {why}" for why in schemas.misfit(contract, example.input)
            ]
        return found


def granted_folder(name: str, effects: tuple[str, ...], settings: Settings) -> Path:
    """Where a named folder is on this machine. Raises INVALID_GRANT for one that would give more than it says."""
    folder = Path(name).expanduser()
    real, user = folder.resolve(), Path.home().resolve()
    for own in (settings.home.resolve(), settings.cache.resolve()):
        if own.is_relative_to(real) or real.is_relative_to(own):
            cause = f"{name} can't be granted, because it overlaps Capability's own folder {own}."
            raise CapabilityError("INVALID_GRANT", cause, "Name a narrower folder.")
    for file in context_files(settings.home, private_only=True):
        if file.resolve().is_relative_to(real):
            cause = f"{name} can't be granted, because it holds {file}, the private file of a context."
            raise CapabilityError("INVALID_GRANT", cause, "Name a narrower folder, or keep that file elsewhere.")
    hidden = user.is_relative_to(real) or (real.is_relative_to(user) and real.relative_to(user).parts[0][0] == ".")
    if hidden and "secrets.read" not in effects:
        cause = f"{name} reaches the hidden files of your home folder, where credentials are kept."
        raise CapabilityError("INVALID_GRANT", cause, "Name a narrower folder, or declare secrets.read.")
    return folder
