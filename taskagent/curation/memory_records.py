"""A memory as one record of a file, and back. A spreadsheet gives every value as text."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product
from string import digits
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memory import importing
from memory.models import Memory
from memory.scope import Needs, needing
from memory.windows import Window
from taskagent.spreadsheets.dates import parse_date

COLUMNS = (
    *("kind", "text", "status", "owner", "task_type", "tool"),
    *("pinned", "valid_from", "valid_until", "window", "change", "cue", "needs"),
)
YES = {"true", "yes", "y", "1", "x", "是", "wahr", "vrai", "verdadero"}  # spreadsheets translate their truth values
NO = {"", "false", "no", "n", "0", "否", "falsch", "faux", "falso"}
DAY_NUMBER = re.compile(r"[3-7][0-9]{4}([.,][0-9]+)?")  # as Excel counts days, from 1982 to 2119
EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)

Record = dict[str, Any]


class Dates:
    """Reads a file's dates. 28/11/2031 settles 04/03/2031, unless another of that form has its month first."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._orders: dict[str, set[str]] = defaultdict(set)
        for record, name in product(records, ("valid_from", "valid_until")):
            if isinstance(written := record.get(name), str) and len(readings := parse_date(written.strip())) == 1:
                self._orders[_separator(written.strip())].update(readings)

    def moment(self, record: Record, name: str) -> datetime | None:
        if not (written := _date_text(record, name)):
            return None
        if DAY_NUMBER.fullmatch(written):
            return EXCEL_EPOCH + timedelta(seconds=round(float(written.replace(",", ".")) * 86400))
        readings = parse_date(written)
        settled = {readings[order] for order in self._orders[_separator(written)] if order in readings}
        with suppress(ValueError, OverflowError):
            [moment] = map(datetime.fromisoformat, settled or set(readings.values()) or {written})
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        words = _("%(name)s is “%(value)s”, which is no date or could be two. Write it like 2030-12-31 17:00.")
        raise ValidationError(words % {"name": name, "value": written[:40]})


def record_of(memory: Memory) -> Record:
    return {
        "kind": memory.kind,
        "text": memory.text,
        "status": memory.status,
        "owner": str(memory.owner or ""),
        "task_type": memory.task_type,
        "tool": memory.tool,
        "pinned": memory.pinned,
        "valid_from": memory.valid_from.isoformat() if memory.valid_from else None,
        "valid_until": memory.valid_until.isoformat() if memory.valid_until else None,
        "window": memory.window,
        "change": memory.change.as_json() if memory.change else None,
        "cue": memory.cue,
        "needs": memory.needs or None,
    }


def draft_of(
    record: Record, dates: Dates, owner_named: Callable[[str], int | None], type_named: Callable[[str], str]
) -> Memory:
    window = _object(record, "window")
    return importing.draft(
        kind=_text(record, "kind").casefold(),
        text=_text(record, "text"),
        status=_text(record, "status").casefold() or Memory.Status.ACTIVE,
        owner_id=owner_named(_text(record, "owner")),
        task_type=type_named(_text(record, "task_type")),
        tool=_text(record, "tool"),
        pinned=_truth(record, "pinned"),
        valid_from=dates.moment(record, "valid_from"),
        valid_until=dates.moment(record, "valid_until"),
        window=None if window is None else Window.from_json(window).as_json(),
        change=_object(record, "change"),
        cue=_text(record, "cue"),
        needs=_needs(record),
    )


def _needs(record: Record) -> Needs:
    given = _object(record, "needs") or {}
    if not (given.keys() <= {"tools", "connections"} and all(map(_are_names, given.values()))):
        raise ValidationError(_("needs can have only tools and connections, each a list of names."))
    return needing(**given)


def _are_names(names: Any) -> bool:
    return isinstance(names, list) and all(isinstance(one, str) and one.isprintable() for one in names)


def _text(record: Record, name: str) -> str:
    value = record.get(name)
    if not isinstance(value, str | None):
        raise ValidationError(_("%s must be text.") % name)
    if re.search(r"[\x00\ud800-\udfff]", value or ""):
        raise ValidationError(_("%s cannot contain NUL characters or broken Unicode.") % name)
    return re.sub(r"\r\n?", "\n", value or "").replace("\xa0", " ").strip()


def _truth(record: Record, name: str) -> bool:
    word = str(record.get(name) or "").strip().casefold()
    if word not in YES | NO:
        raise ValidationError(_("%s must be true or false.") % name)
    return word in YES


def _date_text(record: Record, name: str) -> str:
    value = record.get(name)
    return str(value) if isinstance(value, int | float) else _text(record, name)


def _separator(written: str) -> str:
    return written.lstrip(digits)[:1]


def _object(record: Record, name: str) -> dict[str, Any] | None:
    value = record.get(name)
    with suppress(ValueError, RecursionError):
        value = json.loads(value.strip() or "null") if isinstance(value, str) else value
    if not isinstance(value, dict | None):
        raise ValidationError(_("%s must be a JSON object.") % name)
    return value
