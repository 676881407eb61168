"""OpenTelemetry spans. They hold names, ids and codes, and never an intent, an input, a result or an error's text."""

import logging
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.receipt import Failure
from capability._model.resolution import Resolution
from capability._model.version import __version__
from capability._system.settings import switch

if TYPE_CHECKING:
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

T = TypeVar("T")

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_CODE = re.compile(r"[A-Z_]{1,40}")

_own: "list[TracerProvider | None]" = []  # empty until the first span
_lock = threading.Lock()


class Span:
    """What a piece of work can say about how it ended. With tracing off, it does nothing."""

    def __init__(self, span: "trace.Span | None" = None) -> None:
        self._span = span

    def ended(self, receipt_id: str | None, error: Failure | None, status: str | None = None) -> None:
        """Note the outcome."""
        if self._span:
            if error and error.code == "APPROVAL_REQUIRED" and not status:  # a script that only stopped to ask
                error, status = None, "approval_required"
            named = {"capability.status": status, "capability.receipt.id": receipt_id}
            self._span.set_attributes({key: value for key, value in named.items() if isinstance(value, str)})
            if error:
                self.failed(error.code)

    def resolved(self, answer: T) -> T:
        """Note the outcome of a need, if the answer is one, and pass it on."""
        if self._span and isinstance(answer, Resolution):
            self.ended(answer.receipt.receipt_id if answer.receipt else None, answer.error, answer.status)
        return answer

    def failed(self, code: str | None) -> None:
        """Mark it as an error, by the code alone."""
        if self._span:
            from opentelemetry.trace import StatusCode

            self._span.set_attribute("error.type", code if code and _CODE.fullmatch(code) else "_OTHER")
            self._span.set_status(StatusCode.ERROR)


@contextmanager
def span(name: str, binding: Binding | None = None) -> Iterator[Span]:
    """The span `capability.NAME`, as a child of the current one."""
    if (provider := _provider()) is None:
        yield Span()
        return
    with provider.get_tracer("capability", __version__).start_as_current_span(
        f"capability.{name}",
        attributes=_described(binding) if binding else None,
        record_exception=False,
        set_status_on_exception=False,
    ) as started:
        try:
            yield (current := Span(started))
        except CapabilityError as error:
            current.failed(error.code)
            raise


def flush() -> None:
    """Send what is waiting, before an exit that runs no handlers."""
    for provider in filter(None, _own):
        provider.shutdown()


def _described(binding: Binding) -> dict[str, str]:
    attributes = {"capability.source": binding.source, "capability.binding.id": binding.id}
    if binding.script or binding.steps:  # the caller's words name these
        return attributes
    if binding.locator.startswith(("pypi:", "npm:", "python:")):
        return attributes | {"capability.package": binding.locator}
    return attributes if binding.plan else attributes | {"capability.tool": binding.contract.id}


def _provider() -> Any:
    """The application's tracer provider if it has set one, else our own if the environment asks for one."""
    if api := sys.modules.get("opentelemetry.trace"):
        theirs = getattr(api, "get_tracer_provider", lambda: None)()  # another thread may still be importing it
        if theirs and not isinstance(theirs, api.ProxyTracerProvider):
            return theirs
    if not _own:
        with _lock:
            _own[:] = _own or [_from_environment()]
    return _own[0]


def _from_environment() -> "TracerProvider | None":
    """It is not made the global one: libraries would then send their own spans, with the text of errors."""
    environ = os.environ
    exporters = environ.get("OTEL_TRACES_EXPORTER", "").lower().replace(",", " ").split()
    wanted = "otlp" in exporters if exporters else any(map(environ.get, _ENDPOINTS))
    if not wanted or environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or switch(environ, "CAPABILITY_OFFLINE"):
        return None
    from importlib.metadata import entry_points

    protocol = environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    name = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    if not (found := entry_points(group="opentelemetry_traces_exporter", name=name)):
        return None
    try:
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        is_named = environ.get("OTEL_SERVICE_NAME") or "service.name=" in environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
        provider = TracerProvider(resource=Resource.create({} if is_named else {"service.name": "capability"}))
        provider.add_span_processor(BatchSpanProcessor(found[name].load()()))
    except Exception as error:  # a mistake in the variables must not fail a need
        logging.getLogger("capability").warning("Traces are off: %s", error)
        return None
    return provider
