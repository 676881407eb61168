"""The embedded back end, which needs only the kernel."""
