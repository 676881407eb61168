"""MCP servers as a source. The SDK is imported only when a server has to be reached."""

from capability._host import Host
from capability._model.ports import Source
from capability._providers.mcp.config import Config
from capability._providers.mcp.packaged.config import PackageConfig
from capability._providers.mcp.source import McpSource

__all__ = ["Config", "PackageConfig", "create"]


def create(host: Host, config: Config) -> Source:
    """The source of one entry."""
    if not isinstance(config, PackageConfig):
        return McpSource(host, config)
    from capability._providers.mcp.packaged.source import PackagedSource

    return PackagedSource(host, config)
