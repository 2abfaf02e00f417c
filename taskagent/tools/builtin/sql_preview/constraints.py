"""Finds a row that would break a NOT NULL or CHECK constraint."""

from collections.abc import Iterator

from approvals.phrases import say, sentences
from taskagent.tools.builtin.sql_preview import inserts, values
from taskagent.tools.builtin.sql_preview.cells import as_text, key_of
from taskagent.tools.builtin.sql_preview.engines.engine import Engine, Table
from taskagent.tools.builtin.sql_preview.parts import Part
from taskagent.tools.builtin.sql_preview.writes import Write


def find_breach(engine: Engine, write: Write, part: Part) -> str:
    """Says which constraint the new values break and in which row, or returns ""."""
    table = engine.table(write.target)
    tests = list(_tests(engine, write, table, part))
    if not (tests and part.count):
        return ""
    # The agent is told of this before any rule is asked, so it is given no value that its query has read.
    is_own = inserts.listed_rows(write) is not None and not write.rows.has_query
    key = key_of(table, part) if part.old or is_own else []
    items = []
    for place, column in enumerate(table.columns):
        value, is_known = f"_old{place}", "1 = 1"
        if column.name in part.new:
            value, is_known = engine.checked(f"_new{place}", column)
            is_known += f" AND _mark{place} = 0"
        items += [f"{value} AS {engine.quote(column.name)}", f"({is_known}) AS _sure{place}"]
        if column.name in key:
            items.append(
                f"{engine.shown(f'_old{place}' if part.old else f'_new{place}')} AS _key{key.index(column.name)}"
            )
    # A database may not check a row that stays as it is.
    changing = " OR ".join(part.differences(engine, table).values()) or "1 = 1"
    rows = f"SELECT {', '.join(items)} FROM {part.source(engine, table)} WHERE {changing}"
    which = f"CASE {' '.join(f'WHEN {test} THEN {number}' for number, (test, _) in enumerate(tests))} END"
    wanted = ", ".join([which, *(f"_key{place}" for place in range(len(key)))])
    query = f"SELECT {wanted} FROM ({rows}) AS {write.target.parts[-1]} WHERE {which} IS NOT NULL LIMIT 1"
    for number, *found in engine.rows(f"{write.common} {query}"):
        row = ", ".join(f"{name} = {as_text(one)}" for name, one in zip(key, found, strict=True) if one is not None)
        return sentences(tests[number][1], row and say("One such row has {key}.", key=row))
    return ""


def _tests(engine: Engine, write: Write, table: Table, part: Part) -> Iterator[tuple[str, str]]:
    """For each constraint that the change bears on, the condition that it is broken, and how to say so."""
    name = write.target.label
    for place, column in enumerate(table.columns):
        if column.is_required and column.name in part.new:
            breach = say(
                "{table}.{column} is NOT NULL, and would be left with no value.", table=name, column=column.name
            )
            yield f"_sure{place} AND {engine.quote(column.name)} IS NULL", breach
    for label, condition in table.checks:
        code = engine.code(condition)
        named = {place: column for place, column in enumerate(table.columns) if column.name.lower() in code.names}
        if not any(column.name in part.new for column in named.values()) or any(c.is_derived for c in named.values()):
            continue
        if values.is_volatile(code) or values.nature(f"SELECT {condition}", engine.dialect).may_act:
            continue
        check = f"{label} CHECK ({condition})".strip()
        breach = say("The new values would break a constraint of {table}: {check}.", table=name, check=check)
        yield f"{' AND '.join(f'_sure{place}' for place in named)} AND NOT ({condition})", breach
