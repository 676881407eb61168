"""Authorize, run, verify, record: the only way to run anything. Start at `runtime`."""
