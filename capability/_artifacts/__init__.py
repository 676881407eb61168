"""The content-addressed cache of downloaded artifacts and of the folders made from them."""

from capability._artifacts.archives import open_zip, unpack_tar, unpack_zip
from capability._artifacts.cache import ArtifactCache, Sink, Tree, size_text
from capability._system.process import run_tool

__all__ = ["ArtifactCache", "Sink", "Tree", "open_zip", "run_tool", "size_text", "unpack_tar", "unpack_zip"]
