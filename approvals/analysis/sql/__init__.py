"""What a query does, in PostgreSQL, MySQL or SQLite, or in a database that the call does not name."""

from approvals.analysis.facts import UNPARSED, Facts, combined, unknown
from approvals.analysis.limits import MAX_CHARACTERS, MAX_COMMANDS, MAX_DEPTH, TOO_LARGE, TooLargeError
from approvals.analysis.sql.statements import statement_facts
from approvals.analysis.sql.tokens import DIALECTS, DISPUTED, QUOTING_MODES, split_statements

__all__ = ["analyse_sql"]

SYNONYMS = {"postgresql": "postgres", "mariadb": "mysql", "sqlite3": "sqlite"}


def analyse_sql(query: str, dialect: str | None, *, any_quoting: bool = False) -> Facts:
    """Never raises. With no dialect, a query is a read only if it is one however it is read.

    `any_quoting` is for a session that is not ours, whose settings may change how quotes are read.
    """
    if len(query) > MAX_CHARACTERS:
        return TOO_LARGE
    name = SYNONYMS.get(dialect.lower(), dialect.lower()) if dialect else ""
    try:
        facts = _analyse(query, (name,) if name in DIALECTS else (*DIALECTS, "tsql"), any_quoting)
    except TooLargeError:
        return TOO_LARGE
    return facts | unknown(name) if name and name not in DIALECTS else facts


def _analyse(query: str, dialects: tuple[str, ...], any_quoting: bool) -> Facts:
    ways = list(dialects if DISPUTED.search(query) else dialects[:1])
    if any_quoting and "\\" in query:
        ways += [mode for name in dialects for mode in QUOTING_MODES.get(name, ())]
    readings = [split_statements(query, way) for way in ways]
    if "\0" in query or not all(readings):
        return UNPARSED
    if any(len(reading) > MAX_COMMANDS or max(each.depth for each in reading) > MAX_DEPTH for reading in readings):
        return TOO_LARGE
    distinct = {statement.tokens: statement for reading in readings for statement in reading}
    found = {tokens: statement_facts(statement, dialects) for tokens, statement in distinct.items()}
    if all(any(found[statement.tokens] == UNPARSED for statement in reading) for reading in readings):
        return combined(found.values())
    # One dialect understood all of it. What is only a syntax error in another would not run there.
    return combined(facts for facts in found.values() if facts != UNPARSED)
