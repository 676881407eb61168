"""Finding the call that meets a need in a library, and proving it (docs/proof.md)."""
