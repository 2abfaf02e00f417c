"""The limits on JSON that is stored."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def require_storable(value: Any, name: str) -> None:
    """For what people approve, which must be stored exactly or not at all."""
    if problem := _problem(value, depth=0):
        raise ValidationError(f"{name}: {problem}")
    if len(canonical(value).encode()) > MAX_BYTES:
        raise ValidationError(f"{name}: " + _("larger than the limit of 1 MB."), code="too_large")


def storable(value: Any, depth: int = 0) -> Any:
    """For results, which are worth keeping even if a character has to go."""
    if depth > MAX_DEPTH:
        return "[nested too deeply]"
    match value:
        case Mapping():
            return {storable(str(key)): storable(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [storable(item, depth + 1) for item in value]
        case float() if not math.isfinite(value):
            return str(value)
        case None | bool() | int() | float():
            return value
    return UNSTORABLE.sub("\ufffd", str(value))


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def fingerprint(tool: str, args: Mapping[str, Any]) -> str:
    return hashlib.sha256(canonical([tool, args]).encode()).hexdigest()


def _problem(value: Any, depth: int) -> str:
    if depth > MAX_DEPTH:
        return _("nested more than %(limit)d levels deep.") % {"limit": MAX_DEPTH}
    match value:
        case dict() | list():
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            return next(filter(None, (_problem(part, depth + 1) for part in parts)), "")
        case str() if UNSTORABLE.search(value):
            return _("contains a NUL character or broken Unicode.")
        case float() if not math.isfinite(value):
            return _("contains a number that is not finite.")
    return ""


def decoded(value: Any) -> Any:
    """JSON text of an object or a list, parsed. The text 00123 or 1.10 is more likely a name than a number."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return json.loads(value, parse_float=exact_number)
    except (ValueError, RecursionError):
        return value


def exact_number(written: str) -> float | str:
    """A number with more digits than a float holds stays text, so that none is lost."""
    number = float(written)
    with suppress(ArithmeticError):
        if Decimal(written) in (Decimal(repr(number)), Decimal(f"{number:.17g}")):
            return number
    return written
