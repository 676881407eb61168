"""A folder of scripts as a provider: each file is a tool. `_providers/script/` locks and runs them."""

from capability._providers.scripts.config import Config
from capability._providers.scripts.source import FolderSource as create

__all__ = ["Config", "create"]
