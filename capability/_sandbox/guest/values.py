"""Boundary data to Python values and back. The host has its own half: this one meets whatever a package returns."""

import base64
import datetime
import enum
import io
import json
import math
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence, Set
from typing import Any

_LEVELS = 100
_AS_TEXT = (("decimal", "Decimal"), ("uuid", "UUID"), ("fractions", "Fraction"), ("ipaddress", "_IPAddressBase"))


class NoForm(Exception):
    """A value can't be written as boundary data."""


class TooLarge(Exception):
    """A value is longer than the host will take."""


def is_binary(value: Any) -> bool:
    """Whether boundary data stands for bytes or a file."""
    return isinstance(value, dict) and "$bytes" in value and value.keys() <= {"$bytes", "$file"}


def decode(value: Any, place: Callable[[dict[str, str]], str]) -> Any:
    """A new Python value for boundary data. `place` gives the path of a file."""
    if isinstance(value, list):
        return [decode(item, place) for item in value]
    if not isinstance(value, dict):
        return value
    if is_binary(value):
        return place(value) if "$file" in value else content(value)
    if value.keys() == {"$float"}:
        if isinstance(number := value["$float"], dict):
            from decimal import Decimal

            return Decimal(number["exact"])
        return float(number)
    return {key: decode(item, place) for key, item in value.items()}


def mounted(value: dict[str, Any]) -> str | None:
    """Where the host has put a file or a folder, unless the value itself has the content."""
    return value["$bytes"]["path"] if isinstance(value["$bytes"], dict) else None


def content(value: dict[str, Any]) -> bytes:
    """The bytes that a binary value stands for."""
    if path := mounted(value):
        with open(path, "rb") as file:
            return file.read()
    if ":" in value["$bytes"]:
        raise ValueError("only the digest of this file was kept")
    return base64.b64decode(value["$bytes"])


def binary(data: bytes) -> dict[str, str]:
    """Bytes as boundary data."""
    return {"$bytes": base64.b64encode(data).decode()}


class Encoder:
    """Writes one value as boundary data of about `chars` characters at most, so an endless iterator ends."""

    def __init__(self, chars: int) -> None:
        self._left = chars

    def encode(self, value: Any, depth: int = 0) -> Any:
        """The value as boundary data. Raises NoForm or TooLarge."""
        self._spend(4)
        if depth > _LEVELS:
            raise NoForm(f"a value that is circular or nested more than {_LEVELS} levels deep")
        if isinstance(value, enum.Enum):
            return self.encode(value.value, depth + 1)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, bytes | bytearray | memoryview):
            self._spend(len(value) * 4 // 3)
            return binary(bytes(value))
        if isinstance(value, numbers.Integral) and not _is_numpy_time(value):
            self._spend(int(value).bit_length() // 4)
            return int(value)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else {"$float": str(float(value))}
        if isinstance(value, Mapping):
            pairs = [(self._key(key, depth), self.encode(item, depth + 1)) for key, item in value.items()]
            fields = dict(pairs)
            if len(fields) < len(pairs):
                raise NoForm("a mapping whose keys are the same once written as text")
            return fields
        if isinstance(value, Set) and not isinstance(value, MappingView):
            return sorted((self.encode(item, depth + 1) for item in value), key=_order)
        if isinstance(value, list | tuple):
            return [self.encode(item, depth + 1) for item in value]
        simpler = _simpler(value)
        if simpler is not value:
            return self.encode(simpler, depth + 1)
        if isinstance(value, Iterator | Sequence | MappingView):
            return [self.encode(item, depth + 1) for item in value]  # type: ignore[union-attr]
        raise NoForm(f"a value of type {type_name(value)}")

    def _spend(self, chars: int) -> None:
        self._left -= chars
        if self._left < 0:
            raise TooLarge

    def _text(self, value: str) -> str:
        self._spend(len(value))
        try:
            return str.encode(value).decode()
        except UnicodeEncodeError:
            raise NoForm("text that is not valid Unicode") from None

    def _key(self, key: Any, depth: int) -> str:
        name = self.encode(key, depth + 1)
        return name if isinstance(name, str) else json.dumps(name, separators=(",", ":"))


def type_name(value: Any) -> str:
    """The dotted name of a value's class."""
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def _simpler(value: Any) -> Any:
    """The plainer value that this one stands for, or itself."""
    if isinstance(value, type):
        return value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return _duration(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, io.BytesIO | io.StringIO):
        return value.getvalue()
    if any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, name in _AS_TEXT):
        return str(value)
    if (dataclasses := sys.modules.get("dataclasses")) and dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if _is_numpy_time(value):  # `tolist` gives a bare count where Python has no class for the unit
        return list(value) if value.ndim else str(value) if isinstance(value.tolist(), int) else value.tolist()
    for method in ("tolist", "model_dump"):
        if callable(getattr(type(value), method, None)) and type(made := getattr(value, method)()) is not type(value):
            return made
    if isinstance(value, numbers.Rational):
        return f"{value.numerator}/{value.denominator}"
    if isinstance(value, numbers.Real):  # one with more precision than a double is a decimal like any other
        return float(value) if _fits_double(value) else str(value)
    return {"real": value.real, "imag": value.imag} if isinstance(value, complex) else value


def _is_numpy_time(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return bool(numpy and isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.kind in "mM")


def _fits_double(number: Any) -> bool:
    double = float(number)
    return bool(math.isnan(double) or number == double or number - double == 0)


def _duration(span: datetime.timedelta) -> str:
    size = abs(span)
    minutes, seconds = divmod(size.seconds, 60)
    exact = f"{seconds}.{size.microseconds:06}{getattr(size, 'nanoseconds', 0):03}".rstrip("0").rstrip(".")
    clock = "".join(f"{n}{unit}" for n, unit in ((minutes // 60, "H"), (minutes % 60, "M"), (exact, "S")) if float(n))
    body = (f"{size.days}D" if size.days else "") + (f"T{clock}" if clock else "")
    return f"{'-' * (span.days < 0)}P{body or 'T0S'}"


def _order(item: Any) -> tuple[int, Any]:
    return (0, item) if isinstance(item, int | float) else (1, json.dumps(item, ensure_ascii=False))
