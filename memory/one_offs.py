"""Telling the fix of one case from a standing wish."""

import re
import unicodedata
from typing import Any

from memory.changes import Change

RECORD = "order|invoice|ticket|issue|case|booking|shipment|tracking|transaction|payment|receipt|serial"
NUMBERING = "id|number|no|nr|num|ref|reference"
RECORD_ARGUMENT = re.compile(rf"(({RECORD})[ _-]?({NUMBERING})?|{NUMBERING})s?", re.IGNORECASE)
DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")


def is_one_off(change: Change, goal: str) -> bool:
    """A date, the number of a record, or what the goal had asked for all along."""
    value = str(change.value)
    names_a_record = RECORD_ARGUMENT.fullmatch(change.path[-1]) and any(map(str.isdigit, value))
    return bool(names_a_record or DATE.search(value)) or is_stated(change.value, goal)


def is_stated(value: Any, goal: str) -> bool:
    """As a whole word or its plural: "bars" states bar, and "barley" does not."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    word, text = (unicodedata.normalize("NFKC", one).casefold().strip() for one in (str(value), goal))
    if len(word) < 2 and word.isascii() and not word.isdigit():
        return False
    return re.search(rf"(?<!\w)(?<!\w[.@]){re.escape(word)}s?(?![.@]?\w)", text, re.ASCII) is not None


def has_figures(change: Change) -> bool:
    """Such a value may be a setting, like a page size, or belong to one case, like an amount."""
    is_number = isinstance(change.value, int | float) and not isinstance(change.value, bool)
    return change.verb == "set" and (is_number or re.search(r"\d\d", str(change.value)) is not None)
