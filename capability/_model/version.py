"""The number of this release."""

__version__ = "2.0.0"
