"""The values in a file of JSON or of JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

BETWEEN_VALUES = re.compile(r"[\s\ufeff\x1a]*")

Placed = tuple[str, Any]  # where in the file, and what


def json_values(text: str) -> Iterator[Placed]:
    """Each with its place: one on each line, or spread over several."""
    text = re.sub(r"\r*\n|\r", "\n", text)
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (following := BETWEEN_VALUES.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise ValidationError(_("Line %d is nested too deeply.") % line) from None
        except ValueError as error:
            words = _("The JSON that starts on line %(line)d is not valid. %(cause)s.")
            raise ValidationError(words % {"line": line, "cause": error}) from None
        yield _("Line %d") % line, value


def items_of(place: str, values: list[Any]) -> Iterator[Placed]:
    return ((f"{place}, {_('item %d') % number}", item) for number, item in enumerate(values, start=1))
