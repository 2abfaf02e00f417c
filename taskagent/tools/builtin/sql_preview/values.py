"""The value that an expression would give a column, where reading can tell."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from approvals.analysis import Kind
from approvals.analysis.sql import analyse_sql
from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.code import Code, Unknowable, unquoted
from taskagent.tools.builtin.sql_preview.engines.engine import Column, Engine, Mark, Table
from taskagent.tools.tool import READS

LITERAL = re.compile(r"[-+]?[\d.]+|'[^'\\]*'|null|true|false", re.IGNORECASE)
RANDOM = re.compile(r"rand|random\w*|\w*uuid(?:v\d|_short|_generate_\w+)?|array_(?:shuffle|sample)")
NOT_RANDOM = {"bin_to_uuid", "is_uuid"}
CLOCK_WORDS = re.compile(r"current_(?:date|time|timestamp)|localtime(?:stamp)?|utc_(?:date|time|timestamp)")
CLOCK_FUNCTIONS = re.compile(r"now|curdate|curtime|sysdate|timeofday|age|(?:clock|statement|transaction)_timestamp")
CLOCK_TEXTS = {"'now'", "'today'", "'tomorrow'", "'yesterday'"}
# With no time given, these take the present.
TIME_FUNCTIONS = {"date", "time", "datetime", "julianday", "unixepoch", "unix_timestamp"}
# These give another answer in the write's own session.
SESSION_FUNCTIONS = re.compile(
    r"last_insert_\w+|(?:total_)?changes|row_count|found_rows|connection_id|currval|lastval|pg_backend_pid|txid_\w+"
)


@dataclass(frozen=True)
class Value:
    sql: str
    mark: str = "0"  # SQL too, since it may differ from row to row
    is_known: bool = True  # if not, `sql` is only a NULL in its place


@dataclass(frozen=True)
class Nature:
    may_act: bool = False  # so it is never evaluated
    is_secret: bool = False


def nature(query: str, dialect: str) -> Nature:
    facts = analyse_sql(query, dialect)
    takes_next = re.search(r"\bnext value for\b", query, re.IGNORECASE) is not None
    return Nature(not facts.kinds <= READS or bool(facts.programs) or takes_next, Kind.SECRET in facts.kinds)


def is_random(code: Code) -> bool:
    calls = set(_calls(code)) - NOT_RANDOM
    is_called = any(RANDOM.fullmatch(name) or SESSION_FUNCTIONS.fullmatch(name) for name in calls)
    return is_called or "tablesample" in code.tokens


def is_volatile(code: Code) -> bool:
    """Whether it may give something else when the statement runs, though no row has changed."""
    for place, token in enumerate(code.tokens):
        has_no_time = code.word(place + (3 if token == "strftime" else 2)) == ")" and code.word(place + 1) == "("
        if CLOCK_WORDS.fullmatch(token) or (has_no_time and token in (*TIME_FUNCTIONS, "strftime")):
            return True
    is_called = any(map(CLOCK_FUNCTIONS.fullmatch, _calls(code)))
    return is_called or is_random(code) or (len(code) > 1 and not CLOCK_TEXTS.isdisjoint(code.tokens))


def obstacle(engine: Engine, code: Code) -> Mark:
    """Why an expression's value cannot be shown, or EXACT if it can."""
    if LITERAL.fullmatch(code.text):
        return Mark.EXACT
    found = nature(f"SELECT {code}", engine.dialect)
    if found.may_act:
        return Mark.AUTOMATIC if takes_from_sequence(code) else Mark.UNEVALUATED
    return Mark.HIDDEN if found.is_secret else Mark.VOLATILE if is_volatile(code) else Mark.EXACT


def takes_from_sequence(code: Code) -> bool:
    return (code.starts("nextval", "(") and not code[1:].bracket()[1]) or code.starts("next", "value", "for")


def value_of(engine: Engine, code: Code, column: Column) -> Value:
    if code.tokens == ("default",):
        return default_of(engine, column)
    is_time = engine.dialect == "postgres" and column.type.startswith(("date", "time"))
    mark = Mark.VOLATILE if is_time and code.word() in CLOCK_TEXTS else obstacle(engine, code)
    return unknown(engine, column, mark) if mark else stored(engine, code.text, column)


def default_of(engine: Engine, column: Column) -> Value:
    if column.is_derived or (column.is_automatic and column.default is None):
        return unknown(engine, column, Mark.AUTOMATIC)
    code = engine.code(column.default or "NULL")
    return unknown(engine, column, Mark.AUTOMATIC) if is_random(code) else value_of(engine, code, column)


def stored(engine: Engine, sql: str, column: Column) -> Value:
    return Value(engine.stored(sql, column), engine.mark(sql, column))


def unknown(engine: Engine, column: Column, mark: Mark) -> Value:
    return Value(engine.stored("NULL", column), str(mark), is_known=False)


def with_marks(engine: Engine, value: Value, marks: Iterable[str]) -> Value:
    first, *others = [mark for mark in (value.mark, *marks) if mark != "0"] or ["0"]
    return replace(value, mark=f"{engine.greatest}({', '.join([first, *others])})" if others else first)


def assignments(engine: Engine, table: Table, code: Code) -> Iterator[tuple[Column, Code | None]]:
    """Each column of a SET clause with its expression, or with None if only a part of the column is set."""
    for assignment in code.split(","):
        left, right = assignment.cut("=" if assignment.places("=") else ":=")
        if left.word() != "(":
            is_part = "[" in left.tokens or (len(left) > 1 and engine.dialect == "postgres")
            yield column_named(engine, table, left[:1] if is_part else left), None if is_part else right
            continue
        columns = [column_named(engine, table, name) for name in left.bracket()[0].split(",")]
        row = right.without("row").bracket()[0]
        items = row.split(",")
        if row.word() in ("select", "with", "values"):
            names = [f"_item{place}" for place in range(len(columns))]
            items = [engine.code(f"(SELECT {name} FROM {engine.renamed(row.text, names)})") for name in names]
        yield from zip(columns, items if len(items) == len(columns) else [None] * len(columns), strict=True)


def column_named(engine: Engine, table: Table, name: Code) -> Column:
    if not (name and (column := engine.column(table, name.pieces[-1]))):
        raise Unknowable(say("The table has no column {name}.", name=unquoted(name.text)))
    return column


def _calls(code: Code) -> Iterator[str]:
    return (unquoted(token) for token, after in zip(code.tokens, code.tokens[1:], strict=False) if after == "(")
