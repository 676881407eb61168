"""The MCP server. Only `protocol`, `elicitation` and `transports` import the SDK, which is slow to load."""
