"""The JSON object in a reply, within limits."""

import json
import math
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from taskagent.teams.plan.errors import BrokenContract
from taskagent.teams.plan.schemas import dotted

T = TypeVar("T", bound=BaseModel)

MAX_CHARACTERS = 100_000
MAX_DEPTH = 20
FENCED = re.compile(r"^ {0,3}```(?:json)?[ \t]*\r?\n(?=\s*\{)", re.MULTILINE | re.IGNORECASE)
WORDING = {
    "missing": "this field is required.",
    "extra_forbidden": "there is no such field.",
    "model_type": "this must be a mapping of fields.",
}


def read_reply(text: str, form: type[T]) -> T:
    """Raises BrokenContract."""
    if len(text) > MAX_CHARACTERS:
        raise BrokenContract(f"The reply has {len(text):,} characters, and can have at most {MAX_CHARACTERS:,}.")
    data = _object_in(text)
    _check_storable(data, 0)
    try:
        return form.model_validate(data)
    except ValidationError as error:
        reasons = (f"{dotted(one['loc'])}: {WORDING.get(one['type'], one['msg'] + '.')}" for one in error.errors()[:5])
        raise BrokenContract(" ".join(reasons)) from None


def _object_in(text: str) -> Any:
    """Models put words and fences around it. Of two objects, nobody can say which was meant."""
    fence = None if text.lstrip().startswith("{") else FENCED.search(text)
    start = text.find("{", fence.end() if fence else 0)
    if start < 0 or text.lstrip().startswith("[{"):
        raise BrokenContract("The reply must be one JSON object.")
    try:
        data, end = json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        raise BrokenContract(f"The reply is not valid JSON: {error}.") from None
    if re.search(r'\{\s*"', text[end:]):
        raise BrokenContract("The reply must be one JSON object, and it has several.")
    return data


def _check_storable(value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise BrokenContract(f"Values can nest at most {MAX_DEPTH} deep.")
    match value:
        case dict() | list():
            for inner in [*value, *value.values()] if isinstance(value, dict) else value:
                _check_storable(inner, depth + 1)
        case str() if re.search(r"[\x00\ud800-\udfff]", value):
            raise BrokenContract("Text cannot contain NUL characters or broken Unicode.")
        case float() if not math.isfinite(value):
            raise BrokenContract("A number must be finite.")
        case int() if value.bit_length() > 63:
            raise BrokenContract("A whole number must fit in 64 bits. Give a longer one as text.")
