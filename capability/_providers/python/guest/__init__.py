"""What runs inside the sandbox beside a Python package. It may use the standard library only."""
