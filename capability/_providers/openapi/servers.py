"""The address that an operation's requests go to."""

from typing import Any
from urllib.parse import urljoin

from capability._model.errors import CapabilityError
from capability._providers.openapi.config import Config
from capability._providers.openapi.document import Document, listing, mapping, text
from capability._providers.openapi.operations import TEMPLATE, Operation, root_servers
from capability._system import http


def base_url(config: Config, document: Document, operation: Operation) -> str:
    """The configured address, or else the operation's first usable server. Raises INVALID_CONFIG if there is none.

    Credentials are for a file's main server, or for the origin that a document is fetched from. Any other gets them
    only by consent: whoever hosts a document could otherwise send them anywhere.
    """
    if config.base_url:
        return config.base_url
    url = _first(config, document, operation.servers)
    if url is None:
        raise _mistake(
            config, "baseUrl", f"the document gives no full http(s) address for {operation.route}", "Set it."
        )
    if config.auth or config.headers:
        fetched = "://" in config.source
        main = config.source if fetched else _first(config, document, root_servers(document))
        if http.origin(url) not in map(http.origin, [*config.origins, *([main] if main else [])]):
            home = "where the document comes from" if fetched else "the document's main server"
            problem = f"{operation.route} is served by {http.origin(url)}, which is not {home}"
            raise _mistake(config, "origins", problem, "List it there if it may have the credentials, or set baseUrl.")
    return url


def check_variables(config: Config, document: Document, operations: list[Operation]) -> None:
    """Refuse a variable that no server has: misspelt, it would leave requests going to the default."""
    servers = [*root_servers(document), *(server for operation in operations for server in operation.servers)]
    known = {name for server in servers for name in _variables(server)}
    if unknown := sorted(config.variables.keys() - known):
        remedy = f"Its servers have {', '.join(sorted(known)) or 'none'}."
        raise _mistake(config, f"variables.{unknown[0]}", "the document has no such server variable", remedy)


def _first(config: Config, document: Document, servers: list[Any]) -> str | None:
    # Setting a variable says that the server which has it is meant.
    for server in sorted(servers, key=lambda server: not config.variables.keys() & _variables(server)) or [{}]:
        url = text(server, "url") or "/"
        for name in _variables(server):
            url = url.replace(f"{{{name}}}", _value(config, server, name))
        try:
            http.origin(url := urljoin(document.url, url))
        except (CapabilityError, ValueError):
            continue
        return url
    return None


def _variables(server: Any) -> set[str]:
    return set(TEMPLATE.findall(text(server, "url")))


def _value(config: Config, server: Any, name: str) -> str:
    variable = mapping(mapping(server, "variables"), name)
    choices = [str(choice) for choice in listing(variable, "enum")]
    if name in config.variables:
        if choices and config.variables[name] not in choices:
            raise _mistake(config, f"variables.{name}", f"it should be one of {', '.join(choices)}")
        return config.variables[name]
    if "default" not in variable:
        raise _mistake(config, f"variables.{name}", "the document gives it no default", "Set it, or set baseUrl.")
    return text(variable, "default")


def _mistake(config: Config, field: str, problem: str, remedy: str = "") -> CapabilityError:
    return CapabilityError("INVALID_CONFIG", f"Provider {config.id!r}, field {field!r}: {problem}.", remedy)
