"""One ranker for tools, packages, functions and passages: BM25 plus sentence embeddings (docs/ranking.md)."""

from capability._ranking.ranker import Entry, Hit, Ranker
from capability._ranking.text import keywords, terms, words

__all__ = ["Entry", "Hit", "Ranker", "keywords", "terms", "words"]
