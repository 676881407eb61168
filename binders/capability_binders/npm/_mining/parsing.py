"""Syntax trees, and the documentation comments in them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Tree

from capability._plans import text_of

_TAG = re.compile(
    r"@(param|arg|argument|property|prop)\s+(?:\{((?:[^{}]|\{[^{}]*\})*)\}\s*)?"
    r"(\[)?([\w$.]+)(?:\s*=\s*([^\]\n]*))?\]?([^@]*)"
)
_DOC_CHARS = 6_000


class Tag(NamedTuple):
    """A `@param` or `@property`. A field of an object has a dotted name."""

    name: str
    type: str
    optional: bool
    default: str | None
    text: str


def parse(source: bytes, suffix: str) -> Tree:
    """The tree of a file with a suffix such as `.ts`. Syntax errors become nodes."""
    return Parser(_language({".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx"}.get(suffix, "js"))).parse(source)


@cache
def _language(name: str) -> Language:
    import tree_sitter_javascript
    import tree_sitter_typescript

    if name == "js":
        return Language(tree_sitter_javascript.language())
    return Language(
        tree_sitter_typescript.language_typescript() if name == "ts" else tree_sitter_typescript.language_tsx()
    )


def field(node: Node, name: str) -> Node | None:
    """A node's child in some role."""
    return node.child_by_field_name(name)


def name_of(node: Node | None) -> str:
    """The text of a name, which may be written as a string."""
    return text_of(node).strip("'\"`")


def first_part(node: Node) -> Node | None:
    """A node's first named child. Odd or broken code may leave it none."""
    return node.named_child(0) if node.named_child_count else None


def has_word(node: Node, *words: str) -> bool:
    """Whether a node has a keyword such as `async` or `static` of its own."""
    return any(child.type in words for child in node.children)


def documented(block: Node) -> Iterator[tuple[Node, str]]:
    """Each child of a block, with the comment that stands directly above it."""
    comments: list[Node] = []
    for child in block.named_children:
        if comments and child.start_point[0] - comments[-1].end_point[0] > 1 + text_of(comments[-1]).startswith("/**"):
            comments = []
        if child.type == "comment":
            comments = [*comments, child] if text_of(child).startswith("//") else [child]
        else:
            yield child, prose("\n".join(map(text_of, comments)))
            comments = []


def prose(comment: str) -> str:
    """A comment without its marks. Licence banners and directives to tools count as none."""
    if re.match(r"/\*!|[/*\s]*(eslint|istanbul|prettier|@ts-|#__PURE|@__PURE|copyright|<reference)", comment, re.I):
        return ""
    bare = re.sub(r"(?m)^[ \t]*(/\*+|//+|\*(?!/))[ \t]?|[ \t]*\*+/[ \t]*$", "", comment[:_DOC_CHARS])
    bare = re.sub(r"\{@link\w*\s+([^}|]*)[^}]*\}", r"\1", bare)
    summary = re.search(r"(?m)^@(?:summary|description|desc)\s+([^@]+)", bare)
    return (f"{summary[1].strip()}\n\n{bare}" if summary and bare.lstrip().startswith("@") else bare).strip()


def tags(doc: str, kind: str = "") -> list[Tag]:
    """The parameters and properties that a comment describes; or only those whose tag starts with `kind`."""
    return [
        Tag(name, type.rstrip("="), bool(bracket) or type.endswith("="), default or None, text.strip(" -\n"))
        for tag, type, bracket, name, default, text in _TAG.findall(doc)
        if tag.startswith(kind)
    ]
