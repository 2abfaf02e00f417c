"""Rows in a form that JSON holds unchanged, and in which two values are equal only if they are exactly the same.

A value is None, an integer or a text. A backslash and a letter at the start of a text mark what JSON would blur.
PostgreSQL needs no marks, since it prints and reads every type as text.
"""

Value = int | str | None
Row = tuple[Value, ...]

BYTES, FLOAT, BROKEN_TEXT = "\\x", "\\f", "\\t"


class BrokenText(bytes):
    """A text that is not UTF-8."""


def of_text(raw: bytes) -> str:
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        return BROKEN_TEXT + raw.hex()
    return "\\" + text if text.startswith("\\") else text


def of_bytes(raw: bytes) -> str:
    return BYTES + raw.hex()


def of_float(number: float) -> str:
    return FLOAT + repr(number)


def native(value: Value) -> int | float | str | bytes | None:
    if not isinstance(value, str) or not value.startswith("\\"):
        return value
    mark, rest = value[:2], value[2:]
    if mark == BYTES:
        return bytes.fromhex(rest)
    if mark == BROKEN_TEXT:
        return BrokenText.fromhex(rest)
    return float(rest) if mark == FLOAT else value[1:]
