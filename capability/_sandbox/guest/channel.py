"""A fork's way to put a question to the host. The fork server opens it for each request."""

from collections.abc import Callable

ask: Callable[[object], object] | None = None
