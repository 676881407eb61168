"""Running an installed capability: its snapshot hashed again, its grants made, its hooks called."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from capability._host import Host
from capability._model import json_values
from capability._model.binding import Binding
from capability._model.credentials import credentials_in
from capability._model.errors import CapabilityError
from capability._model.ports import Outcome
from capability._model.receipt import Isolation
from capability._providers.native.dependencies import Dependencies
from capability._providers.native.exports import Wishes, granted_folder
from capability._providers.native.releases import Snapshots
from capability._sandbox import Grants, PythonCaller
from capability._store import undo


def minor_python(host: Host) -> str:
    """The sandbox's Python, as in `3.11`."""
    return ".".join(host.sandbox.python.version.split(".")[:2])


def open_snapshot(host: Host, binding: Binding, folder: Path, dependencies: Dependencies) -> "NativeRunner":
    """Raises STALE_BINDING if the snapshot is gone or suits another Python, and HASH_MISMATCH if it was changed."""
    own, *wheels = binding.artifacts
    snapshots, name = Snapshots(folder), own.name.partition(":")[2]
    path, remedy = snapshots.path(name, own.digest), "Install it again with `cap install`."

    def verify_own() -> None:
        if not path.is_dir():
            raise CapabilityError("STALE_BINDING", f"The files of {binding.locator} are not installed.", remedy)
        if not snapshots.is_intact(name, own.digest):
            raise CapabilityError("HASH_MISMATCH", f"The installed files of {binding.locator} were changed.", remedy)

    def verify() -> None:
        verify_own()
        if layout:
            layout.verify()

    verify_own()
    if wheels and binding.details["python"] != minor_python(host):
        cause = f"{binding.locator} was locked for Python {binding.details['python']}, not {minor_python(host)}."
        raise CapabilityError("STALE_BINDING", cause, remedy)
    with ExitStack() as held:
        if layout := dependencies.supplier.lay_out(wheels) if wheels else None:
            held.callback(layout.close)
        paths = [path / binding.details["root"], *(layout.paths if layout else ())]
        functions, grants = binding.details["functions"].values(), _grants(host, binding)
        caller = PythonCaller(host.sandbox, paths, verify, functions=functions, grants=grants)
        held.callback(caller.close)
        return NativeRunner(host, caller, held.pop_all())


def _grants(host: Host, binding: Binding) -> Grants:
    """Only what the binding names, and only under an effect that was authorized with it."""
    wishes, effects, settings = (
        Wishes.model_validate(binding.details["grants"]),
        binding.authority.effects,
        host.settings,
    )

    def folders(names: tuple[str, ...], effect: str) -> tuple[Path, ...]:
        return tuple(granted_folder(name, effects, settings) for name in names if effect in effects)

    names = wishes.variables if {"environment.read", "secrets.read"} & set(effects) else ()
    # Where a context has its own value, that is private, and the process's would be another account's.
    variables = {name: settings.environ[name] for name in names if name in settings.environ}
    variables = {name: value for name, value in variables.items() if settings.private.get(name, value) == value}
    for name, value in variables.items() if "secrets.read" in effects else ():
        host.secrets.add(*credentials_in(value, name))
    read, write = folders(wishes.read, "filesystem.read"), folders(wishes.write, "filesystem.write")
    grants = Grants(read=read, write=write, variables=variables, network="network.connect" in effects)
    grants.folders()  # a missing folder is a mistake in the set-up, not a failed run
    return grants


class NativeRunner:
    """Calls a capability and then its verify hook; or, for a binding made by `undo`, its rollback hook."""

    streams_files = True

    def __init__(self, host: Host, caller: PythonCaller, held: ExitStack) -> None:
        self._host, self._caller, self._held = host, caller, held

    @property
    def isolation(self) -> Isolation:
        """Where calls run."""
        return self._caller.isolation

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        """Run once. Raises VERIFY_FAILED if the verify hook raises or returns something false other than None."""
        roles = binding.details["functions"]
        if undo.is_rollback(binding):
            label = f"The rollback hook of {binding.call}"
            return self._caller.apply(roles["rollback"], label, [input["input"], input["output"]], {})
        args, kwargs = json_values.arguments(input)
        outcome = self._caller.apply(roles["run"], binding.call, args, kwargs, out)
        named, value = _by_name(binding, args, kwargs), outcome.value
        if "rollback" in roles and binding.authority.effects:
            undo.keep(
                self._host.store, binding, input, {"input": json_values.inlined_where_small(named), "output": value}
            )
        if "verify" not in roles:
            return outcome
        remedy = "Its effects stand until `cap rollback` is given its receipt." * ("rollback" in roles)
        try:
            label = f"The verify hook of {binding.call}"
            verdict = self._caller.apply(roles["verify"], label, [named, value], {}).value
        except CapabilityError as error:
            raise CapabilityError("VERIFY_FAILED", error.message, remedy, error.details) from None
        if verdict is not None and not verdict:
            raise CapabilityError("VERIFY_FAILED", f"The verify hook of {binding.call} rejected its result.", remedy)
        return replace(outcome, metadata={"verified": True})

    def close(self) -> None:
        """End the worker, and let go of the dependencies."""
        self._held.close()


def _by_name(binding: Binding, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Hooks get the same input however the caller spelled it. Arguments that have no name go under `args`."""
    names = [name for name in binding.contract.positional or () if name != "*args"]
    return dict(zip(names, args, strict=False)) | kwargs | ({"args": args[len(names) :]} if args[len(names) :] else {})
