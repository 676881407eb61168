"""The content-addressed cache of downloaded artifacts and of the folders made from them."""

from capability._artifacts.archives import open_zip, unpack_tar, unpack_zip
from capability._artifacts.cache import ArtifactCache, Sink, Tree, size_text

__all__ = ["ArtifactCache", "Sink", "Tree", "open_zip", "size_text", "unpack_tar", "unpack_zip"]
