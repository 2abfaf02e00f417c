"""The first rows of a change, with their old and new values as text."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from approvals.analysis.names import names_a_secret
from approvals.analysis.tables import listed
from taskagent.tools.builtin.sql_preview.engines.engine import Engine, Mark, Table
from taskagent.tools.builtin.sql_preview.parts import Part
from taskagent.tools.builtin.sql_preview.writes import Write
from taskagent.tools.connections.database import plain

SAMPLE_ROWS = 5
SAMPLE_CHARACTERS = 200
MAX_PAIRS = 100  # read of a join that has a row several times
STAND_IN_COLUMNS = 3  # shown in place of a key that a table lacks


def read_cells(engine: Engine, write: Write, part: Part, *, is_approximate: bool) -> dict[str, Any]:
    """Values are under their column's name, so that a credential is masked by that name as it is anywhere else."""
    table = engine.table(write.target)
    places = {column.name: place for place, column in enumerate(table.columns)}
    key = key_of(table, part) if part.verb == "update" else []
    columns = list(part.new or part.old)
    old = [name for name in dict.fromkeys([*key, *columns]) if name in part.old and not is_secret(name)]
    new = [name for name in part.new if not is_secret(name)]
    differences = part.differences(engine, table)
    items = [engine.shown(f"_old{places[name]}") for name in old]
    items += [engine.shown(f"_new{places[name]}") for name in new]
    items += [f"_mark{places[name]}" for name in part.new]
    items += [f"CASE WHEN {difference} THEN 1 ELSE 0 END" for difference in differences.values()]
    query = f"{write.common} SELECT {', '.join(items) or 1} FROM {part.source(engine, table)}"
    changing = " OR ".join(differences.values())
    found_rows: dict[object, Sequence[Any]] = {}
    # The rows that would really change are the ones worth showing.
    for condition in [changing, f"NOT ({changing})"] if changing else ["1 = 1"]:
        if len(found_rows) < min(SAMPLE_ROWS, part.count):
            for record in engine.rows(
                f"{query} WHERE {condition} LIMIT {MAX_PAIRS if part.is_ambiguous else SAMPLE_ROWS}"
            ):
                found_rows.setdefault(str(record[: len(old)]) if part.is_ambiguous else len(found_rows), record)
    least = Mark.APPROXIMATE if is_approximate or part.is_ambiguous else Mark.EXACT
    rows = []
    for record in list(found_rows.values())[:SAMPLE_ROWS]:
        found = iter(record)
        before, after = ({name: as_text(next(found)) for name in names} for names in (old, new))
        marks = {name: max(Mark(int(next(found))), least) for name in part.new}
        same = [name for name in differences if not next(found) and not least]
        after = {name: value for name, value in after.items() if marks[name] <= Mark.APPROXIMATE}
        states = [_state(name, marks.get(name, Mark.EXACT), same) for name in columns]
        rows.append({"old": before, "new": after, "states": states})
    return {"verb": part.verb, "count": part.count, "changed": None, "key": key, "columns": columns, "rows": rows}


def as_approximate(shown: dict[str, Any]) -> dict[str, Any]:
    weaker = dict.fromkeys(["exact", "same"], "approximate") if shown["verb"] != "delete" else {}
    rows = [row | {"states": [weaker.get(state, state) for state in row["states"]]} for row in shown["rows"]]
    return shown | {"rows": rows}


def count_changed(engine: Engine, write: Write, part: Part) -> int | None:
    """How many of an update's rows would get another value, or None if that depends on values that are not known."""
    table = engine.table(write.target)
    places = [place for place, column in enumerate(table.columns) if column.name in part.new]
    surely = " OR ".join(f"(_mark{n} = 0 AND {engine.differs(f'_old{n}', f'_new{n}')})" for n in places)
    perhaps = " OR ".join(f"_mark{place} > 0" for place in places)
    counts = f"COUNT(CASE WHEN {surely} THEN 1 END), COUNT(CASE WHEN {surely} OR {perhaps} THEN 1 END)"
    least, most = engine.rows(f"{write.common} SELECT {counts} FROM {part.source(engine, table)}")[0]
    return int(least) if least == most else None


def read_sample(engine: Engine, common: str, selection: str) -> dict[str, Any]:
    """The first rows as they are, by which an approval notices that it would reach others."""
    query = f"{common} SELECT * FROM ({selection}) AS affected LIMIT {SAMPLE_ROWS}"
    found = engine.ask(lambda session: session.execute(query))
    rows = [{column: _brief(value) for column, value in row.items()} for row in found["rows"]]
    return {"columns": found["columns"], "rows": rows}


def key_of(table: Table, part: Part) -> Sequence[str]:
    others = [column.name for column in table.columns if not part.old or column.name not in part.new]
    return [name for name in table.key or others[:STAND_IN_COLUMNS] if not is_secret(name)]


def is_secret(column: str) -> bool:
    return names_a_secret(column) and column.lower() not in listed("sql", "surrogate_keys")


def as_text(value: Any) -> str | None:
    if value is None:
        return None
    return str(_brief(f"{value:f}" if isinstance(value, Decimal) else str(plain(value))))


def _state(name: str, mark: Mark, same: Sequence[str]) -> str:
    return "hidden" if is_secret(name) else "same" if name in same else mark.name.lower()


def _brief(value: Any) -> Any:
    return text[:SAMPLE_CHARACTERS] + "…" if len(text := str(value)) > SAMPLE_CHARACTERS else value
