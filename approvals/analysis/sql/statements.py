"""Classifies one statement by its first word, its clauses and its functions."""

from itertools import pairwise

from approvals.analysis.facts import CHANGES, NOTHING, READ, UNPARSED, Facts, Flag, Kind, combined, unknown
from approvals.analysis.sql.effects import clause_effects, foreign_syntax, secrets_named, unknown_functions
from approvals.analysis.sql.tokens import Statement, unquoted
from approvals.analysis.tables import inverted, listed, pattern

WRITE = Facts.of(Kind.WRITE)
DISCARDING = {"drop", "truncate"}


def statement_facts(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    facts = _by_first_word(statement, dialects)
    return facts | foreign_syntax(statement) if "tsql" in dialects and not facts.kinds & CHANGES else facts


def _by_first_word(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    verb = statement.tokens[0]
    if verb in listed("sql", "queries"):
        return _query(statement, dialects)
    if kind := inverted("sql", "changes").get(verb):
        return _change(statement, Kind(kind), dialects)
    match verb:
        case "explain" | "describe" | "desc":
            return _explain(statement, dialects)
        case "show":
            return READ | clause_effects(statement) | secrets_named(statement) | unknown_functions(statement, ())
        case "copy":
            return _copy(statement, dialects)
        case "pragma":
            return _pragma(statement.tokens[1:])
        case "set":
            return _setting(statement)
    return READ if _is_session_control(statement.tokens) else unknown(verb[:60].upper())


def _query(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    from approvals.analysis.sql.tree import parse  # sqlglot is slow to import

    effects, secrets = clause_effects(statement), secrets_named(statement)
    if tree := parse(statement, dialects):
        writes = WRITE if tree.facts.targets and not effects.kinds else NOTHING
        return combined([READ, tree.facts, effects, secrets, writes, unknown_functions(statement, tree.aliases)])
    return UNPARSED | effects | secrets | unknown_functions(statement, ())


def _change(statement: Statement, kind: Kind, dialects: tuple[str, ...]) -> Facts:
    from approvals.analysis.sql.tree import parse

    tokens = statement.tokens
    present = {
        Flag.SCHEMA: tokens[0] in listed("sql", "definitions"),
        Flag.NO_WHERE: tokens[0] == "truncate",
        Flag.RECURSIVE: tokens[0] in DISCARDING and "cascade" in tokens,
        Flag.SWEEPING: bool(pattern("sweeping", "statements").fullmatch(" ".join(tokens[:2]))),
        Flag.PRIVILEGED: tokens[0] in ("grant", "revoke") or bool({"role", "user", "system"} & set(tokens[1:2])),
    }
    discards = (
        tokens[0] == "alter" and not DISCARDING.isdisjoint(tokens) and not {"default", "null"} >= _dropped(tokens)
    )
    facts = Facts.of(Kind.DELETE if discards else kind, flags=[flag for flag, holds in present.items() if holds])
    tree = parse(statement, dialects)
    return facts | (tree.facts if tree else NOTHING)


def _dropped(tokens: tuple[str, ...]) -> set[str]:
    return {after.replace("not", "null") for token, after in pairwise(tokens) if token in DISCARDING}


def _explain(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    """Only ANALYZE runs the statement, though planning alone may call its functions."""
    tokens = statement.tokens
    start = next((i for i, token in enumerate(tokens) if token in listed("sql", "explainable")), None)
    if start is None:
        is_table = all(token == "." or token.isidentifier() or token[0] == "`" for token in tokens) and len(tokens) <= 5
        return READ if is_table and not {"pragma", "analyze", "analyse"} & set(tokens) else unknown("EXPLAIN")
    if not all(token in listed("sql", "explain_options") for token in tokens[:start]):
        return unknown("EXPLAIN")
    inner = statement.after(start - 1 if tokens[start - 1] == "(" else start)
    facts = statement_facts(inner, dialects)
    if {"analyze", "analyse"} & set(tokens[:start]) or inner.tokens[0] not in ("insert", "update", "delete"):
        return facts
    written = inner.tokens.index("(") if inner.tokens[0] == "insert" and "(" in inner.tokens else 2
    calls = unknown_functions(inner.after(written), ())
    return READ | Facts.of(tables=facts.tables) | (WRITE if clause_effects(inner).programs else calls)


def _copy(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    tokens = statement.tokens
    if "to" not in tokens or len(tokens) < 4:
        return Facts.of(Kind.WRITE, tables=tokens[1:2], targets=tokens[1:2])
    to = len(tokens) - 1 - tokens[::-1].index("to")
    if tokens[1] == "(":
        source = _query(Statement(statement.pieces[1:to]), dialects)
    else:
        source = WRITE if "from" in tokens else Facts.of(Kind.READ, tables=[unquoted(tokens[1])])
        source |= secrets_named(statement)
    if tokens[to + 1 : to + 2] == ("stdout",) and not {"program", "from", "where"} & set(tokens[to:]):
        return source
    files = [piece.strip(" '") for piece in statement.pieces[to + 1 : to + 2]]
    return source | (unknown("PROGRAM") if "program" in tokens else Facts.of(Kind.WRITE, paths=files, targets=files))


def _pragma(tokens: tuple[str, ...]) -> Facts:
    name, *rest = (tokens[2:] if tokens[1:2] == (".",) else tokens) or ("",)
    reports = name in listed("sql", "pragmas_that_report") and len(rest) <= 3
    if reports or (name in listed("sql", "pragmas_that_set") and not rest):
        return READ
    return Facts.of(Kind.WRITE, targets=[name]) if rest else unknown(f"PRAGMA {name}")


def _setting(statement: Statement) -> Facts:
    words = [token for token in statement.tokens[1:] if token not in ("local", "session")]
    if words == ["transaction", "read", "only"]:
        return READ
    # In MySQL a comma starts another assignment, which may be a global one.
    single = sum(word in ("=", ":=", "to") for word in words) <= 1 and "(" not in words
    return READ if words and words[0] in listed("sql", "settings") and single else WRITE


def _is_session_control(tokens: tuple[str, ...]) -> bool:
    if tokens[0] == "use":
        return len(tokens) == 2
    return tokens[0] in listed("sql", "transactions") and set(tokens[1:]) <= listed("sql", "transaction_options")
