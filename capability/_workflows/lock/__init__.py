"""Keeping a lock file up to date."""
