"""A server's messages on their way past the SDK, whose models round numbers and copy every value several times."""

import base64
import json
import re
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn

from capability._model import json_values, limits
from capability._model.numbers import Spelled
from capability._model.text import mended

Complain = Callable[[str], None]

_MARK = uuid.uuid4().hex  # no server knows it, so none can pass its own text off as marked
_MARKED = re.compile(f'"{_MARK}([^"]*)"'.encode())
AS_SENT = f"capability/{uuid.uuid4().hex}"


class Overrun(Exception):
    """The server went past a limit, so nothing more is read from that stream."""


class Inbox:
    """Reads what one server sends, within the limits."""

    def __init__(self, complain: Complain) -> None:
        self._complain = complain
        self._requests = self._request_bytes = 0  # since it last answered, which shows that it reads our answers

    def read(self, data: bytes | bytearray | str) -> dict[str, Any] | None:
        """A message; None for a banner or a line of a log. Raises Overrun."""
        text = _text(data)
        try:
            message = json_values.loads(text)
        except json.JSONDecodeError:
            return None
        except RecursionError:
            self.refuse(f"sent a message nested deeper than the limit of {limits.NESTING_LEVELS} levels")
        except ValueError as error:
            self.refuse(f"sent a message that is past a limit: {error}")
        if not isinstance(message, dict):
            return None
        if "method" not in message:
            self._requests = self._request_bytes = 0
            if isinstance(error_sent := message.get("error"), dict) and "code" in error_sent:
                data_sent = error_sent.get("data")  # the mark tells the server's refusal from one that the SDK made up
                error_sent["data"] = (data_sent if isinstance(data_sent, dict) else {}) | {
                    AS_SENT: json_values.dumps(data_sent)
                }
        elif "id" in message:
            self._requests, self._request_bytes = self._requests + 1, self._request_bytes + len(text)
            self.check_size(self._request_bytes)
            if self._requests > limits.PROVIDER_REQUESTS:
                self.refuse(f"sent more requests of its own than the limit of {limits.PROVIDER_REQUESTS:,}")
        return message

    def relay(self, data: bytes | bytearray | str) -> str | None:
        """A message for a transport that the SDK parses itself: a tool's result travels in it as one string."""
        if (message := self.read(data)) is None:
            return None
        if isinstance(result := message.get("result"), dict) and result.keys() & {"content", "structuredContent"}:
            message["result"] = {AS_SENT: _text(data)}
        return json.dumps(message, default=float)

    def check_size(self, size: int) -> None:
        """Raise Overrun if a message has grown too large."""
        if size > limits.OUTPUT_BYTES:
            self.too_large()

    def too_large(self) -> NoReturn:
        """Raise Overrun."""
        self.refuse(f"sent a message larger than the limit of {limits.OUTPUT_BYTES / limits.MIB:g} MiB")

    def refuse(self, complaint: str) -> NoReturn:
        """Say why, and raise Overrun."""
        self._complain(complaint)
        raise Overrun(complaint)


def _text(data: bytes | bytearray | str) -> str:
    return mended(data if isinstance(data, str) else data.decode("utf-8-sig", "replace"))


def result_of(reply: dict[str, Any]) -> dict[str, Any]:
    """A result as the server sent it, whether or not it was relayed."""
    return dict(json_values.loads(reply[AS_SENT])["result"]) if AS_SENT in reply else reply


def marked(value: Any) -> Any:
    """Arguments with each number that the SDK would change, and each list that it would copy, as marked text."""
    if isinstance(value, dict):
        return {key: marked(item) for key, item in value.items()}
    if isinstance(value, list | Decimal | Spelled):
        return _MARK + base64.b64encode(json_values.dumps(value).encode()).decode()
    return value


def written(message: Any) -> bytes:
    """A message as JSON, with its marked parts restored."""
    return _MARKED.sub(lambda part: base64.b64decode(part[1]), json_values.dumps(message).encode())
