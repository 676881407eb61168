"""Content blocks: what a tool sends beside its value. They have MCP's shapes, with `$bytes` in place of base64."""

from typing import Any

from capability._model import json_values

Block = dict[str, Any]

MEDIA_TYPE = "mediaType"  # in a receipt's metadata: what the bytes of a result are


def payload(block: Block) -> tuple[Block, str | None]:
    """The object that holds a block's fields, and the key of its bytes there, if it has any."""
    fields = block["resource"] if isinstance(block.get("resource"), dict) else block
    keys = (key for key in ("data", "blob") if json_values.is_tagged(fields.get(key)) and "$bytes" in fields[key])
    return fields, next(keys, None)


def size(data: dict[str, str]) -> int:
    """The length of a `$bytes` value, without decoding it."""
    return len(data["$bytes"]) * 3 // 4 - data["$bytes"][-2:].count("=")


def in_words(block: Block) -> str:
    """A block's text, or a line that says what it is."""
    fields, key = payload(block)
    if isinstance(fields.get("text"), str):
        return str(fields["text"])
    facts = [block.get("type"), fields.get("mimeType"), fields.get("uri")]
    if key:
        facts.append(f"{size(fields[key]):,} bytes, which --json shows")
    return f"[{', '.join(str(fact) for fact in facts if fact)}]"
