"""Finds a row that would break a NOT NULL or CHECK constraint."""

from collections.abc import Iterator, Sequence

from approvals.analysis import Facts, Kind
from approvals.analysis.sql import analyse_sql
from approvals.phrases import say, sentences
from approvals.proposal import Breach
from taskagent.tools.builtin.sql_preview import inserts, values
from taskagent.tools.builtin.sql_preview.cells import as_text, is_secret, key_of
from taskagent.tools.builtin.sql_preview.engines.engine import Engine, Table
from taskagent.tools.builtin.sql_preview.parts import Part
from taskagent.tools.builtin.sql_preview.writes import Write


def find_breach(engine: Engine, write: Write, part: Part) -> str:
    """Says which constraint the new values break and in which row, or returns ""."""
    table = engine.table(write.target)
    tests = list(_tests(engine, write, table, part))
    if not (tests and part.count):
        return ""
    key = _named_key(write, table, part)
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


def as_breach(engine: Engine, write: Write, part: Part, found: str) -> Breach:
    """Adds the query that would tell as much as `find_breach` has, for the rules to judge."""
    why = say("This change would fail, so it was not run. {breach}", breach=found)
    if _is_given(write, part):
        return Breach(why)
    key = [part.old[name] for name in _named_key(write, engine.table(write.target), part)]
    query = f"{write.common} SELECT {', '.join([*key, *(value.sql for value in part.new.values())])} {part.rows}"
    tables = analyse_sql(f"{write.common} {write.code}", engine.dialect).tables
    return Breach(why, {"query": query.strip()}, Facts.of(Kind.READ if tables else Kind.UNKNOWN, tables=tables))


def _is_given(write: Write, part: Part) -> bool:
    """Whether the statement itself spells out all that is in these rows."""
    return not part.old and inserts.listed_rows(write) is not None and not write.rows.has_query


def _named_key(write: Write, table: Table, part: Part) -> Sequence[str]:
    """None of what an INSERT's query has read is named, as it may be a credential under another name."""
    return key_of(table, part) if part.old or _is_given(write, part) else []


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
        if any(is_secret(column.name) and column.name not in part.new for column in named.values()):
            continue
        if values.is_volatile(code) or values.nature(f"SELECT {condition}", engine.dialect).may_act:
            continue
        check = f"{label} CHECK ({condition})".strip()
        breach = say("The new values would break a constraint of {table}: {check}.", table=name, check=check)
        yield f"{' AND '.join(f'_sure{place}' for place in named)} AND NOT ({condition})", breach
