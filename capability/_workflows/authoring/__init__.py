"""Writing a native capability: starting, checking, trying and publishing its project."""
