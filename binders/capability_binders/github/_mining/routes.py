"""HTTP operations: routes that code registers, and those that API descriptions and prose state."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from capability._providers.openapi.operations import routes_in
from capability.protocol import CapabilityError, summary
from capability_binders.github._layout import DATA, JAVASCRIPT, PROSE, line_of
from capability_binders.github._mining.reading import Found, Reading
from capability_binders.github._mining.syntax import argument, decorated, method_calls, python_calls, script_text
from capability_binders.pypi._mining.parsing import dotted, last_name, parse, strings

_METHODS = ("get", "post", "put", "patch", "delete", "head", "options")
_ROUTING = re.compile(rf"@[\w.]+\.({'|'.join(_METHODS)}|route|api_route)\(|urlpatterns")
_DESCRIPTION = re.compile(r"""(^|[{,])\s*["']?(openapi|swagger)["']?\s*:\s*["']?[23]\.""", re.MULTILINE)
_STATED = re.compile(rf"\b({'|'.join(_METHODS).upper()})[ `*|]+(/[\w/{{}}<>:.~-]*[\w/}}>]|/(?=[\s`]|$))")
_VARIABLE = re.compile(r"\{[^}]*\}|<[^>]*>|:\w+")
_HANDLERS = ("arrow_function", "function", "function_expression")
_SERVERS = re.compile(r"(^|\.)\w*(app|router|routes?|server|fastify)$", re.IGNORECASE)


def http_operations(reading: Reading) -> Iterator[Found]:
    """What code and API descriptions declare, then what only the documentation mentions."""
    found = [route for path, source in reading.of((".py",), "source", "example") for route in _python(path, source)]
    found += [route for pair in reading.of(JAVASCRIPT, "source", "example") for route in _javascript(*pair)]
    found += [route for pair in reading.of(DATA, "source", "docs", "example") for route in _described(reading, *pair)]
    yield from found
    known = {shape(route.name) for route in found}
    for path, prose in reading.of(PROSE, "docs", "example"):
        for name, line, sentence in stated_routes(prose):
            if shape(name) not in known:
                known.add(shape(name))
                method, route = name.split(" ")
                yield _route(method, route, path, line, sentence, None)


def stated_routes(prose: str) -> Iterator[tuple[str, int, str]]:
    """Each `GET /path` in some text, with its line's number and the words after it."""
    for number, line in enumerate(prose.split("\n"), 1):
        for match in _STATED.finditer(line):
            yield f"{match[1]} {match[2]}", number, line[match.end() :].removesuffix("HTTP/1.1").strip(" `*|:-")


def shape(route: str) -> str:
    """A route without the names of its variables, which every framework writes differently."""
    return _VARIABLE.sub("{}", route).rstrip("/")


def _route(method: str, path: str, file: str, line: int, about: str, language: str | None) -> Found:
    facts = {"method": method.upper(), "path": path}
    name = f"{method.upper()} {path}"
    return Found(
        kind="http", name=name, file=file, line=line, description=summary(about), language=language, facts=facts
    )


def _python(file: str, source: str) -> Iterator[Found]:
    if not (_ROUTING.search(source) and (tree := parse(source))):
        return
    prefixes = {
        dotted(node.targets[0]): argument(node.value, None, "prefix") or argument(node.value, None, "url_prefix")
        for node in tree.body
        if isinstance(node, ast.Assign)
    }
    for function, mark in decorated(tree):
        if not (isinstance(mark, ast.Call) and isinstance(mark.func, ast.Attribute)):
            continue
        path = prefixes.get(dotted(mark.func.value), "").rstrip("/") + (
            argument(mark, 0, "path") or argument(mark, None, "rule")
        )
        if (verb := last_name(mark)) in (*_METHODS, "route", "api_route") and path.startswith("/"):
            listed = [method for item in mark.keywords if item.arg == "methods" for method in strings(item.value)]
            about = argument(mark, None, "summary") or ast.get_docstring(function) or function.name.replace("_", " ")
            for method in [verb] if verb in _METHODS else listed or ["get"]:
                yield _route(method, path, file, mark.lineno, about, "python")
    for call in python_calls(tree, "path") if "urlpatterns" in source else ():
        if len(call.args) > 1 and isinstance(call.args[0], ast.Constant) and last_name(call.args[1]) != "include":
            about = argument(call, None, "name") or last_name(call.args[1])
            yield _route("any", f"/{argument(call, 0, 'route')}", file, call.lineno, about, "python")


def _javascript(file: str, source: str) -> Iterator[Found]:
    lines = source.split("\n")
    for call in method_calls(file, source, (*_METHODS, "all")):
        path = script_text(call.arguments[0])
        # A client's `api.get("/users", options)` looks much the same, but passes no handler.
        serves = len(call.arguments) > 1 and (call.arguments[-1].type in _HANDLERS or _SERVERS.search(call.owner))
        if path.startswith("/") and serves:
            comment = re.fullmatch(r"\s*(?://|/\*+)(.*?)(?:\*/)?\s*", lines[call.line - 2]) if call.line > 1 else None
            method = "any" if call.method == "all" else call.method
            yield _route(method, path, file, call.line, comment[1].strip() if comment else "", "javascript")


def _described(reading: Reading, file: str, source: str) -> Iterator[Found]:
    if not _DESCRIPTION.search(source):
        return
    with suppress(CapabilityError):
        for method, path, about in routes_in(reading.folder / file):
            start = line_of(source, rf"""(^|[\s"']){re.escape(path)}["']?\s*:""")
            line = line_of(source, rf"""(?i)\b{method}["']?\s*:""", start)
            yield _route(method, path, file, line, about, "openapi")
