"""Changing contexts and the abilities in them."""
