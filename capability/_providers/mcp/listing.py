"""Reading a server's list of tools to its end, however it pages."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from capability._model import json_values, limits

if TYPE_CHECKING:
    from mcp import Client

_BARREN_PAGES = 20  # a server that filters after paging sends a few pages with nothing on them


@dataclass
class ToolList:
    """Definitions as the server sent them, by name."""

    tools: dict[str, dict[str, Any]] = field(default_factory=dict)
    seconds: float | None = None  # how long the server says that it holds
    broke_off: str = ""  # the server's error, if it refused a later page


async def read(client: "Client") -> ToolList:
    """Every page that adds something. Raises ValueError past a limit."""
    from mcp.shared.exceptions import MCPError
    from mcp.types import METHOD_NOT_FOUND

    from capability._providers.mcp.messages import AS_SENT

    listing, cursor, size, barren = ToolList(), None, 0, 0
    followed: set[str | None] = set()
    while True:
        followed.add(cursor)
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if error.code == METHOD_NOT_FOUND and client.server_capabilities.tools is None:
                return listing  # it serves only resources or prompts
            if cursor is None or not (isinstance(error.data, dict) and AS_SENT in error.data):
                raise
            listing.broke_off = error.message if cursor else ""
            return listing
        listed, before = [(tool.meta or {})[AS_SENT] for tool in page.tools], len(listing.tools)
        listing.tools |= {tool["name"]: tool for tool in listed}
        if len(listing.tools) > limits.PROVIDER_TOOLS:
            raise ValueError(f"it lists more tools than the limit of {limits.PROVIDER_TOOLS:,}")
        if (size := size + len(json_values.dumps([listed, page.next_cursor]))) > limits.DOCUMENT_BYTES:
            raise ValueError(f"its list of tools is over the limit of {limits.DOCUMENT_BYTES / limits.MIB:g} MiB")
        if isinstance(lifetime := (page.meta or {}).get(AS_SENT), int | float) and 0 <= lifetime < 2**53:
            seconds = lifetime / 1000
            listing.seconds = seconds if listing.seconds is None else min(seconds, listing.seconds)
        barren = 0 if len(listing.tools) > before else barren + 1
        # An empty cursor is a real one since 2026-07-28, and the end for many older servers: its page shows which.
        if page.next_cursor is None or (barren and (cursor == "" or page.next_cursor in followed)):
            return listing
        if barren > _BARREN_PAGES:
            listing.broke_off = f"{barren} pages in a row added nothing"
            return listing
        cursor = page.next_cursor
