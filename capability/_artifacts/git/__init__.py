"""The files of one git commit, read without running anything that its repository holds."""

from capability._artifacts.git.clone import open_commit
from capability._artifacts.git.snapshot import COMMIT, Entry, Snapshot, check_ref, kind_of

__all__ = ["COMMIT", "Entry", "Snapshot", "check_ref", "kind_of", "open_commit"]
