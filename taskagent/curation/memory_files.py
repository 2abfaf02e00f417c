"""Imports and exports memories, as JSON or as a table. The content says which a file is."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from functools import cache, lru_cache, partial
from itertools import islice, product
from string import digits
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from approvals import audit
from memory.entries import curation
from memory.entries.scope import Needs, Scope, needing
from memory.models import Memory
from memory.models.memory import Window
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_admin
from taskagent.batches import batches
from taskagent.curation.file_reading import items_of, json_values
from taskagent.curation.memory_verbs import checked_type_name, known_type
from taskagent.plain_text import decode
from taskagent.tasks.models import TaskType
from taskagent.tools.spreadsheets.dates import parse_date
from taskagent.tools.spreadsheets.limits import SpreadsheetError
from taskagent.tools.spreadsheets.reading import read_rows
from taskagent.tools.spreadsheets.sheet import Row
from taskagent.tools.spreadsheets.writing import FORMULA, csv_lines, json_line

COLUMNS = (
    *("kind", "text", "status", "owner", "task_type", "tool"),
    *("pinned", "valid_from", "valid_until", "window", "change", "cue", "needs", "taught_by"),
)
YES = {"true", "yes", "y", "1", "x", "是", "wahr", "vrai", "verdadero"}  # spreadsheets translate their truth values
NO = {"", "false", "no", "n", "0", "否", "falsch", "faux", "falso"}
DAY_NUMBER = re.compile(r"[3-7][0-9]{4}([.,][0-9]+)?")  # as Excel counts days, from 1982 to 2119
EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)

Record = dict[str, Any]
MAX_BYTES = 10 * 2**20
CONTENT_TYPES = {"jsonl": "application/jsonl; charset=utf-8", "csv": "text/csv; charset=utf-8"}
# The apostrophe that keeps a cell from being a formula. Text that begins so itself gets another, to come back whole.
GUARDED = re.compile(rf"'+(?:{FORMULA.pattern})")
JSON = re.compile(r"[\s\ufeff]*(\{|\[\s*[{\]])")

Lines = Iterator[tuple[str, Record]]  # each record after its place in the file
MAX_ROWS = 5000
BATCH_SIZE = 8000  # characters, in one transaction
MAX_PROBLEMS = 10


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


def export_memories(memories: QuerySet[Memory], extension: str) -> Iterator[bytes]:
    return _write(map(_record_of, memories.select_related("owner", "taught_by").order_by("id").iterator()), extension)


def import_memories(content: bytes, by: Account | None, encoding: str | None = None) -> str:
    """Imports a file if all of it is valid, and says what was done. `by` is None for the command."""
    if by:
        require_admin(by)
    records, guess = _read(content, encoding)
    lines = list(islice(records, MAX_ROWS + 1))
    if len(lines) > MAX_ROWS:
        raise ValidationError(_("The file has more than %d memories. Split it into parts.") % MAX_ROWS)
    new = list(curation.not_yet_stored(_drafts(lines)))
    if added := len(new):
        audit.append(by, "memory.imported", "memories", added=added)  # first, so that none is stored without it
        for name in {memory.task_type for memory in new}:
            known_type(name)
        for batch in batches(new, BATCH_SIZE, size=_work_of):
            curation.import_all(batch, by)
        live.push("memory")
    summary = _("Added: %(added)d. Already here: %(known)d.") % {"added": added, "known": len(lines) - added}
    doubt = _("The text was read as %s. If it looks wrong, delete these memories, and import with an encoding.")
    return f"{summary} {doubt % guess}" if guess else summary


def _work_of(memory: Memory) -> int:
    """How long storing it takes, as a number of characters to index."""
    return len(memory.text) + len(memory.cue) + (1000 if memory.topic else 200)


def _record_of(memory: Memory) -> Record:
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
        "taught_by": str(memory.taught_by or ""),
    }


def _draft_of(
    record: Record, dates: Dates, account_named: Callable[[str, str], int | None], type_named: Callable[[str], str]
) -> Memory:
    window = _object(record, "window")
    return curation.unsaved(
        kind=_text(record, "kind").casefold(),
        text=_text(record, "text"),
        status=_text(record, "status").casefold() or Memory.Status.ACTIVE,
        owner_id=account_named(_text(record, "owner"), "owner"),
        task_type=type_named(_text(record, "task_type")),
        tool=_text(record, "tool"),
        pinned=_truth(record, "pinned"),
        valid_from=dates.moment(record, "valid_from"),
        valid_until=dates.moment(record, "valid_until"),
        window=None if window is None else Window.from_json(window).as_json(),
        change=_object(record, "change"),
        cue=_text(record, "cue"),
        needs=_needs(record),
        taught_by_id=account_named(_text(record, "taught_by"), "taught_by"),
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


def _write(records: Iterable[Record], extension: str) -> Iterator[bytes]:
    if extension == "csv":
        return csv_lines(COLUMNS, ([_guarded(record[name]) for name in COLUMNS] for record in records))
    return map(json_line, records)


def _read(content: bytes, encoding: str | None = None) -> tuple[Lines, str]:
    """Each record after its place in the file, and the encoding if that was a guess."""
    if len(content) > MAX_BYTES:
        raise ValidationError(_("The file is larger than %d MB. Split it into parts.") % (MAX_BYTES // 2**20))
    text, found = decode(content, encoding) or ("", "")
    guess = "" if encoding or text.isascii() or found.startswith("utf") else found
    if JSON.match(text):
        return _objects(text), guess
    try:
        first, *others = read_rows(content, encoding)
    except SpreadsheetError as error:
        raise ValidationError(str(error)) from None
    if any(_header(sheet.rows) for sheet in others):
        raise ValidationError(_("Only a workbook's first sheet is read. Move the memories there."))
    return _table(first.rows), guess


def _objects(text: str) -> Lines:
    for start, value in json_values(text):
        match value:
            case list(items) | {"memories": list(items)} | {"items": list(items)}:
                found = items_of(start, items)
            case _:
                found = iter([(start, value)])
        for place, pairs in found:
            if not isinstance(pairs, dict):
                raise ValidationError(_("%s is not a JSON object.") % place)
            yield place, dict(zip(_columns(tuple(pairs), place), pairs.values(), strict=True))


def _table(rows: list[Row]) -> Lines:
    header = _header(rows)
    if header is None:
        raise ValidationError(_("No row names the columns. It needs at least kind and text."))
    columns = _columns(tuple(header.cells), _("Line %d") % header.line)
    for row in rows:
        if row.line <= header.line or row.cells == header.cells:
            continue
        if "".join(row.cells[len(columns) :]).strip():
            raise ValidationError(_("Line %d has more cells than the header. Put its text in quotes.") % row.line)
        yield _("Line %d") % row.line, {name: _unguarded(row.cell(place)) for place, name in enumerate(columns)}


def _header(rows: Sequence[Row]) -> Row | None:
    return next((row for row in rows[:100] if {"kind", "text"} <= set(map(_column, row.cells))), None)


def _columns(given: Sequence[str], place: str) -> list[str]:
    """The columns' names. Unknown ones are ignored, but no misspelt one: with no owner, a memory is everyone's."""
    names = [_column(name) for name in given]
    if repeated := next((name for name in COLUMNS if names.count(name) > 1), None):
        raise ValidationError(_("%(place)s has %(name)s twice.") % {"place": place, "name": repeated})
    for name in names:
        if (meant := _meant(name)) and meant not in names:
            words = _("%(place)s has “%(name)s”. Write %(meant)s, or remove it.")
            raise ValidationError(words % {"place": place, "name": name, "meant": meant})
    return names


@lru_cache(maxsize=1000)
def _meant(name: str) -> str:
    return "".join(get_close_matches(name, COLUMNS, n=1, cutoff=0.75))


def _column(name: str) -> str:
    return "_".join(name[:100].strip("\ufeff\u200b").casefold().replace("-", " ").split())


def _guarded(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and GUARDED.match(value) else value


def _unguarded(cell: str) -> str:
    return cell[1:] if GUARDED.match(cell) else str(cell)


def _drafts(lines: list[tuple[str, Record]]) -> list[Memory]:
    account_named, type_named = cache(_account_named), cache(partial(_type_named, new={}))
    dates = Dates(record for _place, record in lines)
    drafts, problems = [], []
    for place, record in lines:
        try:
            drafts.append((place, _draft_of(record, dates, account_named, type_named)))
        except ValidationError as error:
            problems.append(f"{place}: {' '.join(error.messages)}")
    if problems := [*problems, *_contradictions(drafts)]:
        raise ValidationError([_("Nothing was imported. Bad rows: %d.") % len(problems), *problems[:MAX_PROBLEMS]])
    return [draft for _place, draft in drafts]


def _contradictions(drafts: list[tuple[str, Memory]]) -> Iterator[str]:
    firsts: dict[tuple[Scope, str], tuple[str, str]] = {}
    for place, draft in drafts:
        if draft.topic and draft.status == Memory.Status.ACTIVE:
            first, key = firsts.setdefault((Scope.of(draft), draft.topic), (place, draft.key))
            if key != draft.key:
                words = _("%(place)s: It contradicts %(first)s, and only one of them can be active.")
                yield words % {"place": place, "first": first.lower()}


def _type_named(name: str, new: dict[str, str]) -> str:
    """The name as it is stored, or else as the file first spells it. No type is added until the file proves valid."""
    name = checked_type_name(name)
    return str(TaskType.objects.filter(name__iexact=name).first() or new.setdefault(name.lower(), name))


def _account_named(name: str, column: str) -> int | None:
    if not name:
        return None
    if account := Account.objects.filter(name__iexact=name, is_invited=False).first():
        return account.pk
    if column == "taught_by":
        raise ValidationError(_("Nobody here is named “%s”. Give taught_by the name of someone here.") % name[:100])
    raise ValidationError(_("Nobody here is named “%s”. Leave the owner empty for everyone.") % name[:100])
