"""What a tool sent, as real content blocks: a model can see a picture, but not its base64."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import mcp_types as types
from pydantic import TypeAdapter, ValidationError

from capability._mcp.handles import Handles
from capability._model import blocks, json_values, limits
from capability._model.blocks import Block
from capability._model.receipt import Receipt

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # models refuse a whole request for another kind


def result(whole: dict[str, Any], receipt: Receipt | None, handles: Handles, version: str) -> types.CallToolResult:
    """The reply as structured content and as JSON text, followed by the tool's own blocks."""
    media = _Media(version)
    document = dict(whole)
    if receipt and "result" in whole:
        document["result"] = media.from_result(whole["result"], receipt)
    if isinstance(whole.get("content"), list) and receipt:
        document["content"] = [media.lifted(block) for block in whole["content"]]
    document = handles.fit(document)
    # Some clients show a model only the structured content, so text stays there too. The others get it once.
    beside = document.get("content") if receipt else None
    spoken = [_valid(block, version) for block in beside] if isinstance(beside, list) else []
    is_all_sent = bool(spoken) and all(one or "bytes" in block for one, block in zip(spoken, beside or (), strict=True))
    text = json_values.dumps({key: part for key, part in document.items() if key != "content" or not is_all_sent})
    linked = [_valid(block, version) for block in _resources(document.get("result"))] if receipt else []
    content = [types.TextContent(text=text), *filter(None, [*spoken, *linked]), *media.sent]
    return types.CallToolResult(content=content, structured_content=document, is_error="error" in whole)


class _Media:
    """Takes bytes out of a reply's JSON. What is too large, or unknown to the client's protocol, stays there."""

    def __init__(self, version: str) -> None:
        self.sent: list[types.ContentBlock] = []
        self._version, self._room = version, limits.MCP_MEDIA_BYTES

    def from_result(self, value: Any, receipt: Receipt) -> Any:
        if json_values.is_tagged(value) and (kind := (receipt.metadata or {}).get(blocks.MEDIA_TYPE)):
            resource = {"uri": f"capability://result/{receipt.receipt_id}", "mimeType": kind, "blob": value}
            block = {"type": "resource", "resource": resource}
            if kind in _PICTURES or kind.startswith("audio/"):
                block = {"type": kind.partition("/")[0], "mimeType": kind, "data": value}
            return value if (left := self.lifted(block)) is block else left
        if isinstance(value, list) and any(map(_is_block, value)):
            return [self.lifted(item) if _is_block(item) else item for item in value]
        return self.lifted(value) if _is_block(value) else value

    def lifted(self, block: Block) -> Block:
        """Send a block's bytes, and return what stands for it in the JSON."""
        fields, key = blocks.payload(block)
        if not key or (size := blocks.size(fields[key])) > self._room:
            return block
        coded = fields | {key: fields[key]["$bytes"]}
        if block["type"] == "resource":
            coded = _nested(coded) if fields is block else block | {"resource": coded}
        if not (valid := _valid(coded, self._version)):
            return block
        self.sent.append(valid)
        self._room -= size
        return {"type": block["type"], **{k: fields[k] for k in ("mimeType", "uri") if k in fields}, "bytes": size}


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") in ("image", "audio", "resource", "resource_link")


def _resources(value: Any) -> Iterator[Block]:
    """The links and the resources of text that a result consists of."""
    for block in filter(_is_block, value if isinstance(value, list) else [value]):
        if block["type"].startswith("resource"):
            yield _nested(block) if block["type"] == "resource" else block


def _nested(flat: Block) -> Block:
    return {"type": "resource", "resource": {key: value for key, value in flat.items() if key != "type"}}


def _valid(block: Block, version: str) -> types.ContentBlock | None:
    if version >= _SINCE.get(str(block.get("type")), ""):
        with suppress(ValidationError):
            return _BLOCK.validate_python(block)
    return None
