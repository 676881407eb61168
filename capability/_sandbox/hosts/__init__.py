"""Granted hosts, for guests that have no sockets: this process connects for them. docs/hosts.md has the model."""
