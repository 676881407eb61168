"""Command lines: those that a package installs, programs that start themselves, and their subcommands."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from capability.protocol import summary
from capability_binders.github._layout import JAVASCRIPT, joined, line_of
from capability_binders.github._mining.reading import Found, Reading
from capability_binders.github._mining.syntax import argument, decorated, method_calls, python_calls, script_text
from capability_binders.github._projects import Project, Script
from capability_binders.pypi._mining.parsing import last_name, parse

_MAIN = r"""^if\s+__name__\s*==\s*["']__main__["']"""
_PARSERS = re.compile(r"\b(argparse|click|typer|optparse|commander|yargs|cac|sade)\b")
_OPTION = re.compile(
    r"""(?:add_argument|add_option|option|requiredOption)\(\s*["'`](?:-\w["']?,\s*["']?)?(--?[\w-]+)"""
)
_OPTIONS = 50


def command_lines(reading: Reading, projects: Sequence[Project]) -> Iterator[Found]:
    """A program is listed once, under its installed name if it has one."""
    installed: dict[str, Found] = {}
    for project in projects:
        for script in project.scripts:
            program = _program(reading, project, script)
            facts = {"target": script.target} | ({"program": program} if program else {})
            found = Found(
                kind="cli",
                name=script.name,
                file=script.file,
                line=script.line,
                language="python" if project.scheme == "pypi" else "javascript",
                package=project.package,
                symbol=script.name,
                facts=facts,
            )
            installed.setdefault(program or "", found)
            yield _described(found, reading.texts.get(program or "", ""), program or "")
    for path, text in reading.of(("",), "source", "example"):
        owner = installed.get(path) or _standalone(path, text)
        if owner and path not in installed:
            yield _described(owner, text, path)
        if _PARSERS.search(text):
            base = owner or Found(
                kind="cli", name=posixpath.basename(path), file=path, line=1, language=_language(path, text)
            )
            for name, line, about in _subcommands(path, text):
                yield replace(
                    base, name=f"{base.name} {name}", file=path, line=line, description=summary(about), facts={}
                )


def _program(reading: Reading, project: Project, script: Script) -> str | None:
    module = script.target.partition(":")[0].strip().replace(".", "/")
    names = (f"{module}.py", f"{module}/__init__.py") if project.scheme == "pypi" else (script.target,)
    return next(
        (path for root in project.roots for name in names if (path := joined(root, name)) in reading.texts), None
    )


def _language(path: str, text: str) -> str:
    first = text.partition("\n")[0] if text.startswith("#!") else ""
    if path.endswith(".py") or "python" in first:
        return "python"
    return "javascript" if path.endswith(JAVASCRIPT) or "node" in first else "shell"


def _standalone(path: str, text: str) -> Found | None:
    is_python = _language(path, text) == "python"
    if is_python and (path.endswith("__main__.py") or re.search(_MAIN, text, re.MULTILINE)):
        line = line_of(text, _MAIN)
    elif text.startswith("#!") and not path.endswith(".py"):
        line = 1
    else:
        return None
    return Found(
        kind="cli", name=path.removesuffix("/__main__.py"), file=path, line=line, language=_language(path, text)
    )


def _described(found: Found, text: str, path: str) -> Found:
    options = list(dict.fromkeys(_OPTION.findall(text)))[:_OPTIONS]
    facts: dict[str, Any] = found.facts | ({"options": options} if options else {})
    tree = parse(text) if _language(path, text) == "python" else None
    if not tree:
        comment = re.match(r"#!.*\n\s*(?:#|//)\s*(.+)", text)
        return replace(found, description=summary(comment[1]) if comment else "", facts=facts)
    entry = found.facts.get("target", "").partition(":")[2].strip()
    texts = [
        *(argument(call, None, "description") for call in python_calls(tree, "ArgumentParser", "OptionParser")),
        *(ast.get_docstring(node) for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == entry),
        ast.get_docstring(tree),
    ]
    return replace(found, description=summary(next(filter(None, texts), "")), facts=facts)


def _subcommands(path: str, text: str) -> Iterator[tuple[str, int, str]]:
    if path.endswith(JAVASCRIPT):
        for call in method_calls(path, text, ("command",)):
            if words := script_text(call.arguments[0]).split():
                chained = re.match(r"""\s*\.description\(\s*["'`]([^"'`]*)""", call.following)
                about = script_text(call.arguments[1]) if len(call.arguments) > 1 else ""
                yield words[0], call.line, about or (chained[1] if chained else "")
    elif _language(path, text) == "python" and (tree := parse(text)):
        for parser in python_calls(tree, "add_parser"):
            if name := argument(parser, 0, "name"):
                yield name, parser.lineno, argument(parser, None, "help") or argument(parser, None, "description")
        for function, mark in decorated(tree):
            if last_name(mark) == "command":
                name = argument(mark, 0, "name") or function.name.replace("_", "-")
                yield name, function.lineno, argument(mark, None, "help") or ast.get_docstring(function) or ""
