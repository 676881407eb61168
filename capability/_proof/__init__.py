"""Finding the call that meets a need in a library, and proving it (docs/proof.md)."""

from capability._model.ports import Prover
from capability._proof.findings import Finding, Verdict
from capability._proof.search import Search
from capability._proof.shortlist import mentioned, shortlist

__all__ = ["Finding", "Prover", "Search", "Verdict", "mentioned", "shortlist"]
