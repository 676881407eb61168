"""What the shipped binders have in common."""
