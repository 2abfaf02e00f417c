"""Finds what can make a query more than a read, wherever in the statement it stands."""

from collections import Counter
from collections.abc import Iterator

from approvals.analysis.facts import NOTHING, SECRET, Facts, Kind, combined, unknown
from approvals.analysis.names import names_a_secret
from approvals.analysis.sql.tokens import Statement, unquoted
from approvals.analysis.tables import inverted, listed


def clause_effects(statement: Statement) -> Facts:
    """Writing CTEs, INTO, locks, variables that are set, and functions known to have an effect."""
    return combined(facts for place in _places(statement) if (facts := _effect(*place)))


def secrets_named(statement: Statement) -> Facts:
    """Tables, columns and settings whose names say that they hold credentials. A setting is named in a string."""
    tokens = statement.tokens
    reads_settings = tokens[0] == "show" or not listed("sql", "settings_readers").isdisjoint(tokens)
    names = {unquoted(token) for token in tokens if _is_name(token) or (reads_settings and token[0] == "'")}
    qualified = {f"{unquoted(before)}.{unquoted(after)}" for before, token, after in _places(statement) if token == "."}
    is_secret = not listed("sql", "secret_tables").isdisjoint(names | qualified) or any(
        map(names_a_secret, names - listed("sql", "surrogate_keys"))
    )
    return SECRET if is_secret else NOTHING


def foreign_syntax(statement: Statement) -> Facts:
    """What may start another statement in a database that is not named.

    SQL Server needs no semicolon between two, and others have quotes and comments that no reading here follows.
    """
    found = [
        token
        for before, token, after in _places(statement)
        if _starts_a_statement(before, token, after)
        or (token, after) == ("/", "/")
        or (token in ("q", "nq") and after.startswith("'"))
        or (token[:3] in ("'''", '"""') and len(token) > 4)
    ]
    return unknown(*(token[:60].upper() for token in found)) if found else NOTHING


def unknown_functions(statement: Statement, aliases: tuple[str, ...]) -> Facts:
    names = Counter(_unlisted_calls(statement)) - Counter(aliases)
    return unknown(*names) if names else NOTHING


def _places(statement: Statement) -> Iterator[tuple[str, str, str]]:
    tokens = statement.tokens
    return zip(("", *tokens), tokens, (*tokens[1:], ""), strict=False)


def _starts_a_statement(before: str, token: str, after: str) -> bool:
    is_part_of_one = before in ("", ".") or (before, token) == ("show", "create") or (token, after) == ("truncate", "(")
    return token in listed("sql", "batch_words") and not is_part_of_one


def _effect(before: str, token: str, after: str) -> Facts | None:
    name = unquoted(token)
    # PostgreSQL also calls a function that is written as a field: `(42).pg_terminate_backend`.
    if (after == "(" or before == ".") and (kind := inverted("sql", "functions_with_effects").get(name)):
        return Facts.of(Kind(kind), programs=[name])
    if token.startswith("/*"):
        return unknown("/*!")
    if (before, token) == ("u", "&") and after.startswith('"'):
        return unknown("U&")
    if (before in (".", "as") and token != "into") or (after == "(" and token in ("insert", "replace")):
        return None
    clauses = inverted("sql", "clauses")
    kind = clauses.get(f"{before}+{token}") or clauses.get(token)
    return Facts.of(Kind(kind)) if kind else None


def _unlisted_calls(statement: Statement) -> Iterator[str]:
    tokens = statement.tokens
    for index, (before, token, after) in enumerate(_places(statement)):
        name = unquoted(token)
        if after != "(" or not _is_name(token) or name in inverted("sql", "functions_with_effects"):
            continue
        if before == "." and unquoted(tokens[index - 2]) not in listed("sql", "system_schemas"):
            yield f"{unquoted(tokens[index - 2])}.{name}"
        elif not _is_harmless(name) and token not in listed("sql", "keywords"):
            yield name


def _is_name(token: str) -> bool:
    return token[0].isalpha() or not token[0].isascii() or (token[0] in '_"`[' and token not in ("[", "`"))


def _is_harmless(name: str) -> bool:
    return name in listed("sql", "functions") or name.startswith(tuple(listed("sql", "function_prefixes")))
