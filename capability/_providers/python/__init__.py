"""Running call plans and trials on Python code in a sandbox."""
