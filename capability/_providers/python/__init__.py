"""Running call plans, trials and plain functions on Python code in a sandbox."""
