"""Reading and comparing numbers without losing a digit."""

import math
from decimal import Decimal, InvalidOperation
from typing import Self

from capability._model import limits

Number = int | float | Decimal

_ROUNDING_ERROR = 1e-13  # relative: what two ways of computing one double may differ by
_SMALLEST_UNIT = 5e-7  # a millionth is a real difference, as in a timestamp or an amount


class Spelled(float):
    """A double that was written with more digits than it needs, as C's `%.17g` does. It is written back as it came."""

    __slots__ = ("digits", "word")
    digits: str
    word: str

    def __new__(cls, digits: str) -> Self:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.digits,)


class _WordedInteger(int):
    word: str


class _WordedReal(float):
    word: str


class _WordedDecimal(Decimal):
    word: str


def worded(number: Number, word: str) -> Number:
    """A number that remembers the word it was read from, such as 3.10 or 0x1F, since the word may be what was meant."""
    if len(word) > 600 or (str(number) == word and not isinstance(number, Spelled)):
        return number
    kept: _WordedInteger | _WordedReal | _WordedDecimal | Spelled
    if isinstance(number, Spelled):
        kept = number
    elif isinstance(number, Decimal):
        kept = _WordedDecimal(number)
    else:
        kept = _WordedInteger(number) if isinstance(number, int) else _WordedReal(number)
    kept.word = word
    return kept


def worded_real(digits: str) -> Number:
    """Read a number as `real` does, and remember its word."""
    return worded(real(digits), digits)


def word(number: Number) -> str:
    """A number as it was written in a file."""
    return getattr(number, "word", None) or str(number)


def integer(digits: str) -> int:
    """Read a whole number. Raises ValueError past the limit."""
    # int() refuses more than 4,300 digits, and lifting that limit would change it for the whole application.
    if len(digits) > limits.INTEGER_DIGITS:
        raise ValueError(f"an integer has more than {limits.INTEGER_DIGITS:,} digits")
    return int(digits) if len(digits) < 600 else int(Decimal(digits))


def real(digits: str) -> float | Decimal:
    """Read a number with a fraction or an exponent: as a double if one has those digits. Raises ValueError."""
    double = float(digits)
    if (len(digits) < 16 and 1e-300 < abs(double) < 1e300) or repr(double) == digits:
        return double
    try:
        exact = Decimal(digits)
    except InvalidOperation:
        raise ValueError("a number's exponent is too large") from None
    if max(len(digits), abs(exact.adjusted())) > limits.INTEGER_DIGITS:
        raise ValueError(f"a number has more than {limits.INTEGER_DIGITS:,} digits")
    if as_double(exact) is not None:
        return double
    shown = f"{double:.{len(exact.as_tuple().digits) - 1}e}"
    return Spelled(str(exact)) if Decimal(shown) == exact else exact


def as_double(number: Decimal) -> float | None:
    """The double that is written as this number, if there is one."""
    return double if Decimal(repr(double := float(number))) == number else None


def equal(a: Number, b: Number) -> bool:
    """Whether two numbers are one. Only a double's own rounding error is forgiven."""
    if a == b or not (isinstance(a, float) or isinstance(b, float)):
        return a == b
    if isinstance(a, Decimal):
        return (double := as_double(a)) is not None and equal(double, b)
    if isinstance(b, Decimal):
        return equal(b, a)
    size = max(abs(a), abs(b))
    if size >= 2**52:  # no fractions are left here, so integers mean every digit
        return isinstance(a, float) and isinstance(b, float) and size > 2**53 and abs(a - b) <= 2 * math.ulp(size)
    return abs(a - b) <= max(min(size * _ROUNDING_ERROR, _SMALLEST_UNIT), min(2 * math.ulp(size), 1e-3))
