"""MCP servers that come as an npm or PyPI package, locked and run in the sandbox."""
