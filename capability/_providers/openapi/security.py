"""Which of the configured credentials an operation gets, and where they go in its request."""

from typing import NamedTuple

from capability._model.errors import CapabilityError
from capability._providers.openapi.config import Config, Credential
from capability._providers.openapi.document import Document, Node, listing, mapping, text
from capability._providers.openapi.operations import Operation


class Placed(NamedTuple):
    """A credential and its place in a request."""

    location: str
    name: str
    value: str


class Security:
    """Matches credentials to a document's security schemes. Raises INVALID_CONFIG for one that has no place."""

    def __init__(self, config: Config, document: Document) -> None:
        self._root = document.root
        nodes = mapping(mapping(document.root, "components"), "securitySchemes")
        nodes = nodes or mapping(document.root, "securityDefinitions")
        schemes = {name: document.follow(node) for name, node in nodes.items()} if config.auth else {}
        self._by_scheme: dict[str, Placed] = {}
        self._unlisted: list[Placed] = []
        for credential in sorted(config.auth, key=lambda credential: credential.scheme is not None):
            served = {name: node for name, node in schemes.items() if _serves(credential, name, node)}
            _check(config, credential, served, schemes)
            self._by_scheme |= {name: placed(credential, node) for name, node in served.items()}
            self._unlisted += [] if served else [placed(credential, {})]

    def credentials(self, operation: Operation) -> list[Placed]:
        """Those of the first alternative that is met in full, or else of the one that is met best.

        An operation that is declared public gets none, and one with no declaration gets all.
        """
        holder = operation.node if "security" in operation.node else self._root
        if "security" not in holder:
            return list(dict.fromkeys([*self._by_scheme.values(), *self._unlisted]))
        alternatives = [names for names in listing(holder, "security") if isinstance(names, dict) and names]
        if not alternatives:
            return []
        best = max(alternatives, key=lambda names: len(names.keys() & self._by_scheme.keys()) / len(names))
        return [*self._unlisted, *(self._by_scheme[name] for name in best if name in self._by_scheme)]


def placed(credential: Credential, scheme: Node) -> Placed:
    """Where a credential goes: where its entry says, or else where the scheme does."""
    if credential.type != "apiKey":
        return Placed("header", "Authorization", credential.value)
    if credential.name and not scheme:
        return Placed(credential.location, credential.name, credential.value)
    location = credential.location if "location" in credential.model_fields_set else text(scheme, "in")
    return Placed(location or "header", credential.name or text(scheme, "name"), credential.value)


def _serves(credential: Credential, name: str, scheme: Node) -> bool:
    if credential.scheme:
        return credential.scheme == name
    kind = (text(scheme, "scheme") if scheme.get("type") == "http" else text(scheme, "type")).lower()
    if credential.type == "apiKey":
        return kind == "apikey" and (credential.name or "").lower() in ("", text(scheme, "name").lower())
    return kind in (("basic",) if credential.type == "basic" else ("bearer", "oauth2", "openidconnect"))


def _check(config: Config, credential: Credential, served: Node, schemes: Node) -> None:
    if credential.scheme and not served:
        problem = f"the document has no security scheme {credential.scheme!r}"
    elif (
        credential.type == "apiKey"
        and not credential.name
        and [text(node, "name") != "" for node in served.values()] != [True]
    ):
        problem = "the document does not name exactly one place for the API key"
    else:
        return
    remedy = f"Set `scheme` to one of {', '.join(schemes)}, or give" if schemes else "Give"
    cause = f"Provider {config.id!r}, field 'auth': {problem}."
    raise CapabilityError("INVALID_CONFIG", cause, f"{remedy} an API key its `name` and `in`.")
