"""The rows that a change adds, alters or removes, each kind as a query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from taskagent.tools.builtin.sql_preview.code import Code
from taskagent.tools.builtin.sql_preview.engines.engine import Column, Engine, Mark, Table
from taskagent.tools.builtin.sql_preview.values import Value, unknown, value_of, with_marks
from taskagent.tools.builtin.sql_preview.writes import Write


@dataclass(frozen=True)
class Part:
    """Rows that all meet the same fate. Its queries call a column's values _old0, _new0 and _mark0, by its place."""

    verb: str  # insert, update or delete
    rows: str  # the clauses from FROM on
    count: int
    old: Mapping[str, str] = field(default_factory=dict)  # SQL for each column
    new: Mapping[str, Value] = field(default_factory=dict)
    is_ambiguous: bool = False  # a row has several partners in a join, and any of them may give its values

    def source(self, engine: Engine, table: Table) -> str:
        items = []
        for place, column in enumerate(table.columns):
            if column.name in self.old:
                items.append(f"{self.old[column.name]} AS _old{place}")
            if value := self.new.get(column.name):
                items += [f"{value.sql} AS _new{place}", f"{value.mark} AS _mark{place}"]
        return f"(SELECT {', '.join(items)} {self.rows} {engine.fence}) AS _part"

    def differences(self, engine: Engine, table: Table) -> dict[str, str]:
        """For each column that is set, the condition that it may get another value."""
        return {
            column.name: f"(_mark{place} > 0 OR {engine.differs(f'_old{place}', f'_new{place}')})"
            for place, column in enumerate(table.columns)
            if column.name in self.new and self.old
        }


def existing(engine: Engine, write: Write, verb: str, rows: str, count: int) -> Part:
    columns = engine.table(write.target).columns
    return Part(verb, rows, count, {one.name: f"{write.target.alias}.{engine.quote(one.name)}" for one in columns})


def assigned(
    engine: Engine,
    write: Write,
    part: Part,
    changes: Sequence[tuple[Column, Code | None]],
    offered: Mapping[str, str] | None = None,
) -> Part:
    """Adds what a SET clause gives the rows. `offered` has the mark of each column that an upsert's rows add."""
    offered, new = offered or {}, dict[str, Value]()
    for column, code in changes:
        if code is None:
            new[column.name] = unknown(engine, column, Mark.UNEVALUATED)
            continue
        marks = [mark for name, mark in offered.items() if name in code.names]
        derived = [one.name for one in engine.table(write.target).columns if one.is_derived and new]
        earlier = [name for name in [*new, *derived] if name.lower() in code.names and engine.sets_in_order]
        if earlier and (write.joined or not set(earlier) <= set(new)):  # MySQL promises no order for these
            marks.append(str(Mark.APPROXIMATE))
        elif earlier:
            part = _after(engine, write, replace(part, new=new), [*offered, *offered.values()])
            new = dict(part.new)
            marks += [new[name].mark for name in earlier]
        if engine.sees_own_changes and code.has_query and write.target.name in _tables_named(code) and part.count > 1:
            marks.append(str(Mark.APPROXIMATE))
        new[column.name] = with_marks(engine, value_of(engine, code, column), marks)
    return replace(part, new=new)


def _after(engine: Engine, write: Write, part: Part, carried: Sequence[str]) -> Part:
    """The same rows, in which each column's name stands for the value that it has been given so far."""
    items, old, new = list(carried), {}, {}
    for place, name in enumerate(part.old):
        current = f"{write.target.alias}.{engine.quote(name)}"
        old[name] = f"_was{place}"
        if value := part.new.get(name):
            new[name] = Value(current, f"_known{place}")
            items.append(f"{value.mark} AS _known{place}")
        items += [f"{part.old[name]} AS _was{place}", f"{value.sql if value else current} AS {engine.quote(name)}"]
    return replace(part, rows=f"FROM (SELECT {', '.join(items)} {part.rows}) AS {write.target.alias}", old=old, new=new)


def _tables_named(code: Code) -> frozenset[str]:
    """Its names, but for those that only say whose column is meant."""
    return Code(tuple(piece for place, piece in enumerate(code.pieces) if code.word(place + 1) != ".")).names
