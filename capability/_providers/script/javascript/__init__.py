"""JavaScript scripts."""
