"""The operating system: files, locks, processes, HTTP and the environment."""
