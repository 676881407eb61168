"""A tool's reply as plain data."""

from contextlib import suppress
from typing import Any

from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.ports import Outcome
from capability._model.text import Secrets, clip


def outcome(name: str, reply: dict[str, Any], secrets: Secrets, *, for_file: bool) -> Outcome:
    """Structured content if there is any, else the content blocks. Raises EXECUTION_FAILED for `isError`."""
    content, structured = reply.get("content") or [], reply.get("structuredContent")
    sent = content if isinstance(content, list) else [content]
    blocks = [_block(block) for block in sent]
    if reply.get("isError"):
        said = "\n".join(block for block in blocks if isinstance(block, str)) or structured or "it gave no reason"
        said = secrets.scrub(said)
        cause = f"{name} failed: {said if isinstance(said, str) else json_values.dumps(said)}"
        raise CapabilityError("EXECUTION_FAILED", clip(cause, limits.ERROR_CHARS))
    if for_file and len(files := [data for block in blocks if (data := _binary(block))]) == 1:
        return Outcome(files[0])
    if structured is not None:
        if all(isinstance(block, str) or _repeated(raw, structured) for raw, block in zip(sent, blocks, strict=True)):
            return Outcome(structured, _remarks(blocks, structured))
        note = "The tool returned more than text beside its structured content, so the result holds both."
        return Outcome({"structuredContent": structured, "content": blocks}, (note,))
    values = [block if for_file else _parsed(block) for block in blocks]
    return Outcome(values[0] if len(values) == 1 else values or None)


def _remarks(blocks: list[Any], structured: Any) -> tuple[str, ...]:
    """The text that structured content does not repeat. It may say that this is one page, or be the answer itself."""
    texts = [block for block in blocks if isinstance(block, str) and block.strip()]
    whole = json_values.dumps(structured) if texts else ""
    remarks, start = [], 0
    for text in texts:
        try:
            value = json_values.loads(text)
        except (ValueError, RecursionError):
            value = text
        if value == structured:
            continue
        # Blocks repeat a list's items in order, so the search goes on from the last that was found.
        places = (whole.find(one, start) for one in (json_values.dumps(value), json_values.dumps(text)[1:-1]))
        if (place := next((place for place in places if place >= 0), None)) is None:
            remarks.append(text)
        else:
            start = place
    return ("The tool also said: " + "\n".join(remarks),) if remarks else ()


def _block(block: Any) -> Any:
    if not isinstance(block, dict):
        return block
    if block.get("type") == "text" and isinstance(block.get("text"), str):
        return block["text"]
    fields = block | block["resource"] if isinstance(block.get("resource"), dict) else block
    fields = {key: value for key, value in fields.items() if key not in ("resource", "annotations", "_meta")}
    if block.get("type") in ("image", "audio", "resource"):
        for key in fields.keys() & {"data", "blob"}:
            with suppress(CapabilityError):  # what is not base64 is passed on as it came
                fields[key] = json_values.binary(json_values.as_bytes({"$bytes": fields[key]}) or b"")
    return fields


def _binary(block: Any) -> Any:
    found = (block.get("data") or block.get("blob")) if isinstance(block, dict) else None
    return found if json_values.is_tagged(found) else None


def _repeated(block: Any, structured: Any) -> bool:
    """Whether the structured content already carries what a block does."""
    fields = block.get("resource", block) if isinstance(block, dict) else None
    if not isinstance(fields, dict):
        return False
    payload = next((fields[key] for key in ("data", "blob", "text", "uri") if key in fields), block)
    return json_values.dumps(payload) in json_values.dumps(structured)


def _parsed(block: Any) -> Any:
    # Servers from before structured content send their JSON as text. "42" stays text: it may be a postcode.
    if isinstance(block, str) and block.lstrip().startswith(("{", "[")):
        with suppress(CapabilityError):
            return json_values.plain(json_values.parse(block, "The reply"))
    return block
