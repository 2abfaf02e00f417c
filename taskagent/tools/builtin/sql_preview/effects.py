"""What a change reaches beyond its own rows: other tables, and the statements that follow it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from approvals.analysis.sql import unlisted_calls
from approvals.phrases import say
from taskagent.tools.builtin.sql_preview import inserts, values
from taskagent.tools.builtin.sql_preview.change import Change, find_parts
from taskagent.tools.builtin.sql_preview.code import unquoted
from taskagent.tools.builtin.sql_preview.engines.engine import Engine
from taskagent.tools.builtin.sql_preview.writes import Target, Write
from taskagent.tools.errors import ToolError

BEFORE_BRACKETS = {"set", "conflict", "insert", "value", "returning"}  # keywords that look like a call
MAX_FORESEEN = 5  # earlier changes, each of which nests the query once more
FOLLOWING = ("CASCADE", "SET NULL", "SET DEFAULT")


def side_effects(engine: Engine, write: Write) -> Iterator[str]:
    place, verbs = engine.locate(write.target), verbs_of(write)
    if write.verb in ("truncate", "drop") and write.code.word(-1) == "cascade":
        yield say("CASCADE also reaches whatever depends on this table, which is not counted.")
    for trigger in [] if write.verb == "drop" else engine.triggers(*place):
        yield say("The trigger {name} may make other changes.", name=trigger)
    for reference in engine.references(*place) if verbs else []:
        actions = [reference.on_update if verb == "update" else reference.on_delete for verb in verbs]
        if "delete" in verbs and reference.on_delete == "CASCADE":
            yield say("Rows of {table} that refer to these are deleted too.", table=reference.table)
        elif any(action in FOLLOWING for action in actions):
            yield say("Rows of {table} that refer to these may change too.", table=reference.table)


class History:
    """The changes of a call so far, and the tables that they may have altered."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.changes: list[tuple[Change, set[str] | None]] = []  # None stands for any table

    def add(self, change: Change) -> None:
        reach = None
        with suppress(ToolError):
            reach = self._reach(change.write) if change.write else None
        self.changes.append((change, reach))

    def weigh(self, change: Change, write: Write) -> None:
        """Says what a change's figures rest on, if one before it may alter what it finds."""
        read = write.code.names | self.engine.code(write.common).names
        is_listed = write.verb == "insert" and not write.is_upsert and inserts.listed_rows(write) is not None
        if is_listed and not write.rows.has_query:
            read = frozenset()
        earlier = []
        for other, reach in self.changes:
            if other.statement == change.statement:  # the parts of one statement all see the rows as they were
                if other.write and other.write.target.name == write.target.name and not is_listed:
                    change.doubt(
                        say("Another part of the statement changes this table, and a row is changed only once.")
                    )
            elif reach is None or read & (reach | self.views):
                earlier.append((other, reach))
        if not earlier:
            return
        alike = [other.write for other, reach in earlier if other.write and self._is_alike(other, reach, write)]
        if len(alike) == len(earlier) and not self._overlaps(alike, write):
            return
        finds_the_same = is_listed or (len(alike) == len(earlier) and all(one.verb == "update" for one in alike))
        if _look_ahead(self.engine, change, write, [other if reach else None for other, reach in earlier]):
            note = say("This supposes that the earlier statements of the call do as they are shown to.")
        else:
            note = say(
                "This rests on the rows as they are now. An earlier statement of the call may change them first."
            )
        change.doubt(note, of_count=not finds_the_same)

    @cached_property
    def views(self) -> set[str]:
        return self.engine.views()

    def _reach(self, write: Write) -> set[str] | None:
        engine = self.engine
        if write.verb == "drop" or write.code.word(-1) == "cascade" or not engine.table(write.target).is_plain:
            return None
        if self._calls_unknown(write):
            return None
        reached, waiting = set(), [write.target]
        while waiting:
            target = waiting.pop()
            if target.name in reached:
                continue
            reached.add(target.name)
            if engine.triggers(*engine.locate(target)) or target.name in self.views:
                return None
            for reference in engine.references(*engine.locate(target)) if verbs_of(write) else []:
                is_followed = reference.on_delete in FOLLOWING and "delete" in verbs_of(write)
                if is_followed or reference.on_update in FOLLOWING:
                    name = reference.table if engine.dialect == "postgres" else engine.quote(reference.table)
                    waiting.append(child := Target.of(engine.code(name)))
                    if child.name == write.target.name:  # so other rows of its own table may change
                        return None
        return reached

    def _calls_unknown(self, write: Write) -> bool:
        """Whether it calls a function that may change any table."""
        own = {write.target.label.lower(), unquoted(write.target.alias).lower(), *BEFORE_BRACKETS}
        return any(set(unlisted_calls(code)) - own for code in (write.code, self.engine.code(write.common)))

    def _is_alike(self, other: Change, reach: set[str] | None, write: Write) -> bool:
        """Whether both pick rows of one table by their own values, and the first sets none that the second picks by."""
        first = other.write
        if not (first and reach and other.count is not None and _is_simple(first) and _is_simple(write)):
            return False
        if first.target != write.target or values.is_random(first.where):
            return False
        derived = {column.name.lower() for column in self.engine.table(write.target).columns if column.is_derived}
        altered = derived.union(*(one.cut("=")[0].names for one in first.assignments.split(",")))
        picked_by = {"rowid", "_rowid_", "oid"} & (altered | write.where.names)
        return not picked_by and altered.isdisjoint(write.where.names - set("(),."))

    def _overlaps(self, earlier: Sequence[Write], write: Write) -> bool:
        taken = " OR ".join(f"({one.where or '1 = 1'})" for one in earlier)
        with suppress(ToolError):
            return bool(self.engine.count(f"{write.matching} AND ({taken}) LIMIT 1"))
        return True


def _look_ahead(engine: Engine, change: Change, write: Write, earlier: Sequence[Change | None]) -> bool:
    """Counts again, in the table as plain changes to it would leave it. Returns whether that could be done."""
    firsts = [one.write for one in earlier if one and one.write and one.parts and not one.is_secret]
    is_plain = all(_is_simple(one) and one.target == write.target for one in [*firsts, write])
    if not (is_plain and len(firsts) == len(earlier) <= MAX_FORESEEN):
        return False
    with suppress(ToolError):
        source = write.target.source
        for place, first in enumerate(firsts):
            read_later = frozenset[str]().union(*(one.code.names for one in [*firsts[place + 1 :], write]))
            if not (query := _table_after(engine, first, source, read_later)):
                return False
            source = f"({query}) AS {write.target.alias}"
        ahead = replace(write, target=replace(write.target, source=source))
        found = Change(change.statement, ahead, engine.count(ahead.matching))
        find_parts(engine, found, ahead)
        change.count, change.existing, change.parts = found.count, found.count, found.parts
        return True
    return False


def _table_after(engine: Engine, write: Write, source: str, read_later: frozenset[str]) -> str:
    """A query for the table's rows after the change, or "" if a value that is needed later is not known."""
    where, table = write.where or "1 = 1", engine.table(write.target)
    if write.verb == "delete":
        return f"SELECT * FROM {source} WHERE ({where}) IS NOT TRUE"
    new: dict[str, str] = {}
    assigned: set[str] = set()
    for column, code in values.assignments(engine, table, write.assignments):
        if code and not values.obstacle(engine, code) and not (engine.sets_in_order and assigned & code.names):
            new[column.name] = values.value_of(engine, code, column).sql
        elif column.name.lower() in read_later:
            return ""
        assigned.add(column.name.lower())
    if any(column.is_derived and column.name.lower() in read_later for column in table.columns):
        return ""
    names = {column.name: engine.quote(column.name) for column in table.columns}
    items = (
        f"CASE WHEN {where} THEN {new[name]} ELSE {quoted} END AS {quoted}" if name in new else quoted
        for name, quoted in names.items()
    )
    return f"SELECT {', '.join(items)} FROM {source}"


def _is_simple(write: Write) -> bool:
    is_alone = not (write.partners or write.joined or write.common or write.limit or write.on_error)
    return write.verb in ("update", "delete") and is_alone and not write.code.has_query


def verbs_of(write: Write) -> set[str]:
    """What it may do to rows that exist."""
    if write.verb == "merge":
        return {case.cut("then")[1].word() for case in write.cases} & {"update", "delete"}
    if write.verb != "insert":
        return {"update" if write.verb == "update" else "delete"}
    if write.on_error == "replace":
        return {"delete"}
    return {"update"} if write.assignments or write.conflict.places("do update") else set()
