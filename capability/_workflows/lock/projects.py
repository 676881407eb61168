"""The native capabilities in a lock, which are installed in a home rather than fetched to a cache."""

from contextlib import closing

from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._providers.native.releases import SOURCE, Release, Snapshots, supplier
from capability._providers.native.source import INSTALLED, NativeSource
from capability._session.session import Session


def is_installed_project(binding: Binding) -> bool:
    """Whether a binding is to a project that `cap install` installed."""
    return binding.source == SOURCE and "functions" in binding.details


def has_installed(session: Session, binding: Binding) -> bool:
    """Whether the home has that very release, with its files unchanged."""
    snapshots = Snapshots(NativeSource(session.host).folder)
    return any(
        release.binding(export).scope == binding.scope and snapshots.is_intact(release.name, release.digest)
        for release in map(Release.model_validate, session.host.store.documents.all(INSTALLED).values())
        for export in release.exports
    )


def install_locked(session: Session, binding: Binding) -> Binding:
    """Install a binding's project if need be, and fetch its dependencies. Raises NOT_FOUND or LOCK_DRIFT."""
    from capability._workflows.installing import install_listed

    if not has_installed(session, binding):
        if not session.options.indexes:
            remedy = "Name the index that lists it with --index, or install its folder with `cap install`."
            raise CapabilityError("NOT_FOUND", f"{binding.locator} is not installed here as it was locked.", remedy)
        contract = binding.contract
        install_listed(session, f"{contract.id}@{contract.version}", session.options.indexes, locked=binding)
    elif wheels := binding.artifacts[1:]:
        with closing(NativeSource(session.host)) as source:
            supplier(source.binders).lay_out(wheels).close()
    return binding
