"""Finds a write that may copy a credential without naming its column, as `SET note = users::text` does."""

from collections.abc import Sequence

from approvals.analysis.sql import analyse_sql
from approvals.analysis.tables import listed
from approvals.proposal import Preview
from approvals.width import changes_in
from taskagent.tools.builtin.sql_preview import values
from taskagent.tools.builtin.sql_preview.cells import is_secret
from taskagent.tools.builtin.sql_preview.code import Code, unquoted
from taskagent.tools.builtin.sql_preview.engines.engine import Engine
from taskagent.tools.builtin.sql_preview.writes import Target, Write
from taskagent.tools.connections.database import Database

BEFORE_STAR = ("select", "distinct", "all", ",", ".")
BEFORE_TABLE = ("from", "join", "update", "into", "using", "only")


def may_copy_credentials(engine: Engine, write: Write) -> bool:
    code = engine.code(f"{write.common} {write.code}")
    has_stars = _count_stars(code) > _count_named_stars(write)
    copies = write.verb in ("insert", "update", "merge") and _takes_whole_rows(engine, code, has_stars=has_stars)
    return copies or _reads_through_views(engine, code)


def _reads_through_views(engine: Engine, code: Code) -> bool:
    """Whether it names a view that may give a credential another name, or one whose query the user may not see."""
    asked: set[str] = set()
    waiting = [code]
    while names := {name for one in waiting for name in one.names if any(map(str.isalpha, name))} - asked:
        asked |= names
        waiting = [engine.code(query) for query in engine.view_queries(sorted(names))]
        for query in waiting:
            if not query or values.nature(query.text, engine.dialect).is_secret:
                return True
            if _takes_whole_rows(engine, query, has_stars=bool(_count_stars(query))):
                return True
    return False


def _takes_whole_rows(engine: Engine, code: Code, *, has_stars: bool) -> bool:
    """Whether it may take all the columns of a table that holds credentials."""
    if not has_stars and engine.dialect != "postgres":
        return False
    tables = {name.rpartition(".")[2].lower() for name in analyse_sql(code.text, engine.dialect).tables}
    names: set[str] = set()  # of the tables that hold credentials, and their aliases
    declared: set[int] = set()
    for place, token in enumerate(code.tokens):
        start = place - 2 if code.word(place - 1) == "." else place
        if unquoted(token) not in tables or code.word(place + 1) == ".":
            continue
        target = Target.of(code[start : place + 3].cut("set")[0].cut("where")[0])
        if any(is_secret(column.name) for column in engine.table(target).columns):
            names.add(target.name)
            alias = place + (2 if code.word(place + 1) == "as" else 1)
            if unquoted(code.word(alias)).isidentifier() and code.word(alias) not in listed("sql", "keywords"):
                names.add(unquoted(target.alias).lower())
            if code.word(start - 1) in BEFORE_TABLE:
                renames_columns = code.word(alias + 1) == "(" and code.word(start - 1) != "into"
                declared |= {place} if renames_columns else {place, alias}
    bare = (token for place, token in enumerate(code.tokens) if place not in declared and code.word(place + 1) != ".")
    return bool(names) and (has_stars or not names.isdisjoint(map(unquoted, bare)))


def may_spread_credentials(preview: Preview | None, statements: Sequence[str], database: Database) -> bool:
    """Whether a call may leave a credential in a column whose name does not give it away."""
    for change in changes_in(preview):
        parts = change.get("parts", [])
        cells = (zip(part["columns"], row["states"], strict=True) for part in parts for row in part["rows"])
        hidden = {name for row in cells for name, state in row if state == "hidden"}
        if change.get("is_hidden") or not all(map(is_secret, hidden)):
            return True
        if not parts and change["count"] != 0:  # its values were not looked at
            words = Code.of(statements[change["statement"]], database.dialect).names
            if change["verb"] != "delete" and any(map(is_secret, words)):
                return True
    return False


def _count_stars(code: Code) -> int:
    """How often it takes all of a table's columns, other than to test for a row or to return it."""
    return sum(
        token == "table" or (token == "*" and code.word(place - 1) in BEFORE_STAR and code.word(place - 3) != "exists")
        for place, token in enumerate(code.tokens)
    )


def _count_named_stars(write: Write) -> int:
    """The columns of a plain `INSERT … SELECT *` keep their names, by which each credential is hidden."""
    return int(write.rows.starts("select", "*", "from"))
