"""Scripts: call plans that the caller wrote (docs/scripts.md)."""
