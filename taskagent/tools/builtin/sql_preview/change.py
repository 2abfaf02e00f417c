"""One change of a call, and how many rows it reaches."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from approvals.phrases import say
from approvals.proposal import Breach
from taskagent.tools.builtin.sql_preview import inserts, values
from taskagent.tools.builtin.sql_preview.code import Code, Unknowable
from taskagent.tools.builtin.sql_preview.engines.engine import Engine
from taskagent.tools.builtin.sql_preview.parts import Part, assigned, existing
from taskagent.tools.builtin.sql_preview.writes import Write, several_tables, tables_in


@dataclass
class Change:
    statement: int
    write: Write | None = None  # None for a statement that is not understood
    count: int | None = None
    existing: int | None = None  # of the counted rows, those that are in the table already
    skipped: int = 0  # offered rows that an upsert leaves out
    total: int | None = None
    is_total_estimated: bool = False
    is_exact: bool = True  # the count holds, unless someone else changes the rows
    is_certain: bool = True  # so do the rows and their values
    is_secret: bool = False
    breach: Breach | None = None
    selection: str = ""  # a query for the rows that it finds, if they are the same each time
    offered: Part | None = None  # an INSERT's rows, whatever becomes of them
    parts: list[Part] = field(default_factory=list)
    shown: list[dict[str, Any]] = field(default_factory=list)
    uncounted: list[str] = field(default_factory=list)  # further effects, or why there is no count
    notes: list[str] = field(default_factory=list)  # what its figures and values rest on

    def doubt(self, note: str, *, of_count: bool = True) -> None:
        self.is_certain, self.is_exact = False, self.is_exact and not of_count
        if note not in (*self.notes, *self.uncounted):
            self.notes.append(note)


def with_true_target(engine: Engine, write: Write) -> Write:
    """In a MySQL join, only the catalogue tells whose column is set if the statement does not say."""
    names = [assignment.cut("=")[0] for assignment in write.assignments.split(",")] if write.joined else []
    owners = {write.target} if any(len(name) > 1 for name in names) else set()
    for name in names:
        if len(name) == 1:
            owners.update(one for one in tables_in(write.joined) if engine.column(engine.table(one), name.text))
    if len(owners) > 1:
        raise several_tables()
    return replace(write, target=owners.pop()) if owners else write


def count_rows(engine: Engine, change: Change, write: Write) -> None:
    if write.verb == "insert" and (listed := inserts.listed_rows(write)) is not None:
        change.count, change.existing = len(listed), 0
        change.is_secret = values.nature(
            f"{write.common} SELECT 1 FROM {write.target.source}", engine.dialect
        ).is_secret
        return
    if write.verb == "merge":
        _admit(engine, change, write, " UNION ALL ".join(f"SELECT 1 {rows}" for rows, _ in merge_cases(write)))
        counts = [(engine.count(rows, write.common), action.word()) for rows, action in merge_cases(write)]
        change.count = sum(count for count, verb in counts if verb != "do")
        change.existing = sum(count for count, verb in counts if verb in ("update", "delete"))
        return
    if write.verb == "insert":
        query = inserts.query_of(write).text
        _admit(engine, change, write, query)
        change.is_secret |= values.nature(f"SELECT 1 FROM {write.target.source}", engine.dialect).is_secret
        change.count, change.existing = engine.count(f"FROM {inserts.given_rows(engine, write)[0]}", write.common), 0
    else:
        query = f"SELECT * {write.matching_once}"
        _admit(engine, change, write, query)
        if write.joined:
            query = f"SELECT DISTINCT {write.target.alias}.* {_joined(engine, change, write)}"
        rows = f"FROM ({query}) AS _found" if write.joined else write.matching_once
        change.count = change.existing = engine.count(rows, write.common)
    is_steady = write.verb != "insert" or not (
        inserts.has_volatile_values(write) or values.is_volatile(engine.code(write.common))
    )
    change.selection = query if is_steady and change.is_exact else ""


def find_parts(engine: Engine, change: Change, write: Write) -> None:
    """Works out what becomes of the counted rows. An upsert's count is settled only here."""
    table, count = engine.table(write.target), change.count or 0
    if not table.columns:
        raise Unknowable(say("There is no table {name}.", name=write.target.label))
    if write.common and values.nature(f"{write.common} SELECT 1", engine.dialect).may_act:
        raise Unknowable(say("Its WITH clause might itself change something."))
    if write.verb == "insert":
        change.offered = inserts.offered(engine, write, count)
        change.parts = [change.offered]
        if write.is_upsert and (parts := inserts.upsert_parts(engine, write, change.offered)):
            change.parts, change.count = parts, sum(part.count for part in parts)
            change.existing, change.skipped = change.count - parts[0].count, count - change.count
    elif write.verb == "merge":
        change.parts = [_merge_part(engine, write, *case) for case in merge_cases(write) if case[1].word() != "do"]
    elif write.verb == "update":
        if not (settings := list(values.assignments(engine, table, write.assignments))):
            raise Unknowable(say("It sets no column."))
        rows = _joined(engine, change, write) if write.joined else write.matching
        is_ambiguous = bool(write.partners or write.joined) and engine.count(rows, write.common) != count
        part = replace(existing(engine, write, "update", rows, count), is_ambiguous=is_ambiguous)
        change.parts = [assigned(engine, write, part, settings)]
        if is_ambiguous:
            change.doubt(
                say("A row has several matches in the join, and may take its values from any."), of_count=False
            )
    else:
        rows = write.matching_once
        if write.joined:
            alias = write.target.alias
            rows = f"FROM (SELECT DISTINCT {alias}.* {_joined(engine, change, write)}) AS {alias}"
        change.parts = [existing(engine, write, "delete", rows, count)]


def _admit(engine: Engine, change: Change, write: Write, query: str) -> None:
    """Raises unless the query that finds the rows only reads."""
    found = values.nature(f"{write.common} SELECT 1 FROM ({query}) AS _found", engine.dialect)
    if found.may_act:
        raise Unknowable(say("There is no count, as finding the rows might itself change something."))
    change.is_secret = found.is_secret
    code = engine.code(query)
    deciding = code.cut("from")[1] if write.verb == "insert" and not code.places("distinct") else code
    if values.is_random(deciding) or values.is_random(engine.code(write.common)):
        change.doubt(say("Chance decides which rows it finds, so they will be others when it runs."))
    elif "limit" in code.tokens and "order" not in code.tokens:
        change.doubt(say("It has a LIMIT and no ORDER BY, so it may take other rows than these."), of_count=False)


def _joined(engine: Engine, change: Change, write: Write) -> str:
    """The rows of a MySQL join, without those in which an outer join has found none of the target's."""
    table = engine.table(write.target)
    required = {column.name for column in table.columns if column.is_required}
    if not (table.key and required.issuperset(table.key)):
        change.doubt(say("The table has no key, so rows that are alike are counted as one."))
    present = (f" AND {write.target.alias}.{engine.quote(name)} IS NOT NULL" for name in sorted(required)[:1])
    return f"FROM {write.joined} WHERE ({write.where or '1 = 1'}){''.join(present)}"


def merge_cases(write: Write) -> Iterator[tuple[str, Code]]:
    """The rows that each WHEN takes, and what it does with them."""
    table, partners, on = write.target.source, write.partners, write.where
    unclaimed: dict[str, str] = {}
    for case in write.cases:
        test, action = case.cut("then")
        kind, condition = test.cut("and")
        if kind.starts("matched"):
            rows = f"FROM {partners} JOIN {table} ON {on} WHERE TRUE"
        elif kind.word(-1) == "source":
            rows = f"FROM {table} WHERE NOT EXISTS (SELECT 1 FROM {partners} WHERE {on})"
        else:
            rows = f"FROM {partners} WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE {on})"
        left = unclaimed.get(rows, rows)
        yield f"{left} AND ({condition or 'TRUE'})", action
        unclaimed[rows] = f"{left} AND ({condition or 'TRUE'}) IS NOT TRUE"


def _merge_part(engine: Engine, write: Write, rows: str, action: Code) -> Part:
    count, table = engine.count(rows, write.common), engine.table(write.target)
    if action.word() == "insert":
        listed, rest = action[1:].bracket()
        write = replace(write, columns=listed)
        row = rest.cut("values")[1].bracket()[0].split(",")
        given = inserts.given_row(engine, write, inserts.named_columns(engine, write, listed), row)
        return Part("insert", rows, count, new=inserts.whole_row(engine, write, given))
    part = existing(engine, write, action.word(), rows, count)
    return assigned(engine, write, part, list(values.assignments(engine, table, action[2:])))
