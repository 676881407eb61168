"""The back end for a Docker engine."""
