"""The expert commands: presets over `need`, `find` and `info`."""
