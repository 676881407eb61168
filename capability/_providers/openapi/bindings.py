"""An operation pinned to its definition and to the address that serves it."""

from dataclasses import astuple
from typing import Any
from urllib.parse import urlsplit

from capability._model.binding import Artifact, Binding
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.ports import Candidate
from capability._providers.openapi import contracts, servers
from capability._providers.openapi.config import Config
from capability._providers.openapi.contracts import Imported
from capability._providers.openapi.requests import Endpoint
from capability._system import http


def binding(config: Config, candidate: Candidate) -> Binding:
    """Pin a candidate. What would stop a call is only a notice here, so that the operation can still be looked at."""
    imported: Imported = candidate.data
    operation, contract, notices = imported.operation, candidate.contract, candidate.notices
    assert contract
    try:
        base = servers.base_url(config, imported.document, operation)
        address = config.redact(http.origin(base) + urlsplit(base).path.rstrip("/"))
    except CapabilityError as error:
        base, address, notices = "", "", (*notices, config.redact(error.message))
    target = [address, config.redact([urlsplit(base).query, config.headers])]
    definition = [operation.route, contract.description, contract.input, imported.endpoint and _wire(imported.endpoint)]
    return Binding(
        source=config.id,
        locator=f"openapi:{operation.method} {address}{operation.path}",
        contract=contract,
        artifacts=(Artifact(name=candidate.id, digest=f"sha256:{digest([target, definition])}"),),
        authority=contracts.authority(config, operation),
        evidence=(f"The description of {config.id} defines {operation.route}.",),
        notices=notices,
    )


def _wire(endpoint: Endpoint) -> list[Any]:
    """What decides how an input is written, with the places of the credentials but not their values."""
    return [
        {key: [each.location, each.media_type, astuple(each.style)] for key, each in endpoint.parameters.items()},
        [[each.media_type, {name: astuple(field) for name, field in each.fields.items()}] for each in endpoint.formats],
        [[each.location, each.name] for each in endpoint.credentials],
    ]
