"""What runs inside the sandbox beside foreign Python code. It may use the standard library only."""
