"""Reads which rows a change is about to choose, where the database will not tell afterwards."""

from collections.abc import Sequence
from dataclasses import replace

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview import values
from taskagent.tools.builtin.sql_preview.change import merge_cases
from taskagent.tools.builtin.sql_preview.code import Code, unquoted
from taskagent.tools.builtin.sql_preview.engines.engine import Column, Engine
from taskagent.tools.builtin.sql_preview.parts import assigned, existing
from taskagent.tools.builtin.sql_preview.writes import Write
from taskagent.tools.builtin.sql_record.recorder import Unrecordable
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

Setting = tuple[Column, Code | None]
RUNNING_CLOCKS = {"sysdate", "clock_timestamp", "timeofday"}  # the others stand still while the statement is recorded


def settings_of(engine: Engine, write: Write, shape: Shape) -> list[Setting]:
    """What it sets in rows that exist, in its order."""
    actions = [action for _rows, action in merge_cases(write)] + [write.conflict.cut("do")[1].cut("where")[0]]
    clauses = [write.assignments, *(action[2:] for action in actions if action.word() == "update")]
    table = engine.table_at(*shape.place)
    return [setting for clause in clauses for setting in values.assignments(engine, table, clause)]


def moves_keys(engine: Engine, write: Write, shape: Shape) -> bool:
    settings = settings_of(engine, write, shape)
    if settings and any(shape.column(name).is_derived for name in shape.key):
        raise unknown_keys(shape)
    return any(column.name in shape.key and not _keeps(write, shape, column, code) for column, code in settings)


def require_repeatable(engine: Engine, write: Write, rows: str) -> None:
    """Raises unless `rows`, the clauses from FROM on, can be read beforehand with no effect and the same outcome."""
    query = f"{write.common} SELECT 1 FROM (SELECT 1 {rows}) AS _found"
    if values.nature(query, engine.dialect).may_act or _is_chancy(engine.code(query)):
        raise Unrecordable(say("Its rows cannot be found beforehand, as chance or a function chooses them."))


def require_known_keys(engine: Engine, write: Write, shape: Shape) -> None:
    """Raises unless the keys that an UPDATE gives its rows can be worked out beforehand."""
    if write.verb != "update" or write.on_error:
        raise unknown_keys(shape)
    require_repeatable(engine, write, write.matching)
    for _column, code in _deciding(engine, write, shape):
        if not code or code.word() == "default" or values.obstacle(engine, code):
            raise unknown_keys(shape)


def pick(access: Access, write: Write, shape: Shape, rows: str, names: Sequence[str]) -> list[Row]:
    """These columns of the rows that the clauses from FROM on find."""
    expressions = [f"{write.target.alias}.{access.quote(name)}" for name in names]
    return select(access, shape, names, expressions, rows, write.common)


def pick_with_keys(
    access: Access, write: Write, shape: Shape, rows: str, names: Sequence[str]
) -> list[tuple[Row, Row]]:
    """As `pick`, and with each row the key that the UPDATE will give it."""
    engine = access.engine
    part = assigned(engine, write, existing(engine, write, "update", rows, 0), _deciding(engine, write, shape))
    keys = [part.new[name].sql if name in part.new else part.old[name] for name in shape.key]
    expressions = [*(part.old[name] for name in names), *keys]
    found = select(access, shape, [*names, *shape.key], expressions, part.rows, write.common)
    return [(row[: len(names)], row[len(names) :]) for row in found]


def select(
    access: Access, shape: Shape, names: Sequence[str], expressions: Sequence[str], rows: str, common: str = ""
) -> list[Row]:
    """Reads expressions exactly, each as a value of the column of that name."""
    columns = list(map(shape.column, names))
    listed = ", ".join(map(access.selected, columns, expressions))
    return access.read(replace(shape, columns=columns), f"{common} SELECT {listed} {rows}")


def unknown_keys(shape: Shape) -> Unrecordable:
    return Unrecordable(say("The keys that it gives rows of {table} cannot be told.", table=shape.label))


def _deciding(engine: Engine, write: Write, shape: Shape) -> list[Setting]:
    """The settings on which the new key depends. In MySQL each sees those before it."""
    deciding: list[Setting] = []
    for column, code in reversed(settings_of(engine, write, shape)):
        is_read = engine.sets_in_order and any(later and column.name.lower() in later.names for _, later in deciding)
        if is_read or column.name in shape.key:
            deciding.insert(0, (column, code))
    return deciding


def _keeps(write: Write, shape: Shape, column: Column, code: Code | None) -> bool:
    """Whether the column is set to the value that it has, as upserts often do."""
    words, name = [unquoted(token) for token in code.tokens] if code else [], column.name.lower()
    if words in ([name], [unquoted(write.target.alias).lower(), ".", name], ["last_insert_id", "(", name, ")"]):
        return not write.joined or len(words) > 1
    arbiter = {unquoted(one.text).lower() for one in write.conflict.bracket()[0].split(",")}
    clashes_on_it = name in arbiter or all(column.name in key.columns for key in shape.uniques)
    return write.verb == "insert" and clashes_on_it and words in (["excluded", ".", name], ["values", "(", name, ")"])


def _is_chancy(code: Code) -> bool:
    return values.is_random(code) or not RUNNING_CLOCKS.isdisjoint(code.tokens)
