"""What a query does in PostgreSQL, MySQL or SQLite, or in a database that the call does not name.

They disagree on quotes and comments, where a statement could hide, so a query is split as each would split it.
Each statement is then classified by its first word, its clauses and its functions.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, islice, pairwise
from typing import TYPE_CHECKING

from approvals.analysis.facts import (
    CHANGES,
    MAX_CHARACTERS,
    MAX_COMMANDS,
    MAX_DEPTH,
    MAX_TOKENS,
    NOTHING,
    READ,
    SECRET,
    TOO_LARGE,
    UNPARSED,
    Facts,
    Flag,
    Kind,
    TooLargeError,
    combined,
    unknown,
)
from approvals.analysis.names import names_a_secret
from approvals.analysis.tables import inverted, listed, pattern

if TYPE_CHECKING:
    from approvals.analysis.sql_tree import Tree
DIALECTS = ("postgres", "mysql", "sqlite")
LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f])"
STANDARD_QUOTES = r"""'(?>(?:[^']|'')*)'|"(?>(?:[^"]|"")*)\""""
BACKTICKS = r"`(?>(?:[^`]|``)*)`"
COMMENTS = {
    "postgres": r"--[^\n\r]*",
    # MySQL runs what stands in /*! … */, and MariaDB also /*M! … */, so those are not comments.
    "mysql": r"(?:\#|--(?![^\x00-\x20\x7f]))[^\n]*|/\*(?!M?!).*?(?:\*/|\Z)",
    "sqlite": r"--[^\n]*|/\*.*?(?:\*/|\Z)",
    "tsql": r"--[^\n\r]*",
}
QUOTED = {
    "postgres": (
        r"[eE]'(?>(?:[^'\\]|\\.|''|'(?>(?:[ \t\f]|--[^\n\r]*+)*)[\n\r](?>(?:\s|--[^\n\r]*+)*)')*)'"
        rf"|(?P<tag>\$(?:{LETTER}(?>(?:{LETTER}|\d)*))?\$).*?(?:(?P=tag)|\Z)|{STANDARD_QUOTES}"
    ),
    "mysql": rf"""'(?>(?:[^'\\]|\\.|'')*)'|"(?>(?:[^"\\]|\\.|"")*)"|{BACKTICKS}|/\*M?!\d*""",
    "sqlite": rf"{STANDARD_QUOTES}|{BACKTICKS}|\[[^\]]*+\]?|[$@:\#](?:{LETTER}|[\d$]|::){{1,200}}+\([^\s)]*+\)?",
    "tsql": rf"{STANDARD_QUOTES}|\[(?>(?:[^\]]|\]\])*)\]?",
}
# The further ways in which a server that is not ours may be set to read quotes: MySQL's NO_BACKSLASH_ESCAPES and
# ANSI_QUOTES, and PostgreSQL's standard_conforming_strings.
ESCAPING = r"""'(?>(?:[^'\\]|\\.|'')*)'"""
QUOTING_MODES: dict[str, dict[str, str]] = {
    "postgres": {"postgres with escapes": f"{ESCAPING}|{QUOTED['postgres']}"},
    "mysql": {
        "mysql without escapes": f"{STANDARD_QUOTES}|{QUOTED['mysql']}",
        "mysql with quoted names": f"{ESCAPING}|{STANDARD_QUOTES}|{QUOTED['mysql']}",
    },
    "sqlite": {},
}
for family, modes in QUOTING_MODES.items():
    QUOTED |= modes
    COMMENTS |= dict.fromkeys(modes, COMMENTS[family])
TOKEN = {
    dialect: re.compile(
        rf"(?P<gap>\s+|{COMMENTS[dialect]})|{QUOTED[dialect]}|(?P<word>{LETTER}(?>(?:{LETTER}|[\d$])*))"
        r"""|\d+\.?\d*(?:[eE][+-]?\d+)?|(?P<nested>/\*)|:=|['"].*|.""",
        re.DOTALL | re.ASCII,
    )
    for dialect in QUOTED
}
DIALECT_SPECIFIC = re.compile(
    r"[\\`#$@\[]|--|/\*|:[^\s(]{1,400}+\("
)  # without these, all the dialects split a query alike
COMMENT_MARK = re.compile(r"/\*|\*/")
SYNONYMS = {"postgresql": "postgres", "mariadb": "mysql", "sqlite3": "sqlite"}
WRITE = Facts.of(Kind.WRITE)
DISCARDING = {"drop", "truncate"}


@dataclass(frozen=True)
class Statement:
    pieces: tuple[str, ...]  # the tokens as written, each after a space if a space or a comment preceded it

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """In lower case. Quoted ones keep their quotes, so that they never equal a keyword."""
        return tuple(piece.lstrip(" ").lower() for piece in self.pieces)

    @property
    def text(self) -> str:
        return "".join(self.pieces).lstrip(" ")

    @property
    def depth(self) -> int:
        return max(accumulate((token in "([") - (token in ")]") for token in self.tokens))

    def parse(self, dialects: tuple[str, ...]) -> "Tree | None":
        from approvals.analysis.sql_tree import parse  # sqlglot is slow to import

        return parse(self.text, len(self.pieces), dialects)

    def after(self, count: int) -> "Statement":
        return Statement(self.pieces[count:])


def analyse_sql(query: str, dialect: str | None, *, any_quoting: bool = False) -> Facts:
    """The facts of a query. It never raises. With no dialect, a query is a read only if it is one in every dialect.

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


def split_statements(query: str, dialect: str) -> list[Statement]:
    found = list(islice(_pieces(query.removeprefix("\ufeff"), dialect), MAX_TOKENS + 1))
    if len(found) > MAX_TOKENS:
        raise TooLargeError
    runs = groupby(found, key=lambda piece: piece in (";", " ;"))
    return [Statement(tuple(pieces)) for separator, pieces in runs if not separator]


def _analyse(query: str, dialects: tuple[str, ...], any_quoting: bool) -> Facts:
    ways = list(dialects if DIALECT_SPECIFIC.search(query) else dialects[:1])
    if any_quoting and "\\" in query:
        ways += [mode for name in dialects for mode in QUOTING_MODES.get(name, ())]
    readings = [split_statements(query, way) for way in ways]
    if "\0" in query or not all(readings):
        return UNPARSED
    if any(len(reading) > MAX_COMMANDS or max(each.depth for each in reading) > MAX_DEPTH for reading in readings):
        return TOO_LARGE
    distinct = {statement.tokens: statement for reading in readings for statement in reading}
    found = {tokens: _statement_facts(statement, dialects) for tokens, statement in distinct.items()}
    if all(any(found[statement.tokens] == UNPARSED for statement in reading) for reading in readings):
        return combined(found.values())
    # One dialect understood all of it. What is only a syntax error in another would not run there.
    return combined(facts for facts in found.values() if facts != UNPARSED)


def _unquoted(token: str) -> str:
    return token.strip('"`[]')


def _pieces(query: str, dialect: str) -> Iterator[str]:
    position, gap = 0, ""
    while match := TOKEN[dialect].match(query, position):
        position = _comment_end(query, match.start()) if match.lastgroup == "nested" else match.end()
        if match.lastgroup in ("gap", "nested"):
            gap = " "
        else:
            yield gap + match[0]
            gap = ""


def _comment_end(query: str, start: int) -> int:
    """Where a comment ends in PostgreSQL and SQL Server, which allow comments within comments."""
    depth = 0
    for mark in COMMENT_MARK.finditer(query, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(query)


def _statement_facts(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    facts = _by_first_word(statement, dialects)
    return facts | _foreign_syntax(statement) if "tsql" in dialects and not facts.kinds & CHANGES else facts


def _by_first_word(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    verb = statement.tokens[0]
    if verb in listed("sql", "queries"):
        return _query_facts(statement, dialects)
    if kind := inverted("sql", "changes").get(verb):
        return _change_facts(statement, Kind(kind), dialects)
    match verb:
        case "explain" | "describe" | "desc":
            return _explain(statement, dialects)
        case "show":
            return READ | _clause_effects(statement) | _secrets_named(statement) | _unknown_functions(statement, ())
        case "copy":
            return _copy(statement, dialects)
        case "pragma":
            return _pragma(statement.tokens[1:])
        case "set":
            return _setting(statement)
    return READ if _is_session_control(statement.tokens) else unknown(verb[:60].upper())


def _query_facts(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    effects, secrets = _clause_effects(statement), _secrets_named(statement)
    if tree := statement.parse(dialects):
        writes = WRITE if tree.facts.targets and not effects.kinds else NOTHING
        return combined([READ, tree.facts, effects, secrets, writes, _unknown_functions(statement, tree.aliases)])
    return UNPARSED | effects | secrets | _unknown_functions(statement, ())


def _change_facts(statement: Statement, kind: Kind, dialects: tuple[str, ...]) -> Facts:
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
    tree = statement.parse(dialects)
    return facts | (tree.facts if tree else NOTHING)


def _dropped(tokens: tuple[str, ...]) -> set[str]:
    return {after.replace("not", "null") for token, after in pairwise(tokens) if token in DISCARDING}


def _explain(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    """The facts of an EXPLAIN. Only with ANALYZE does it run the statement, but planning may call its functions."""
    tokens = statement.tokens
    start = next((i for i, token in enumerate(tokens) if token in listed("sql", "explainable")), None)
    if start is None:
        is_table = all(token == "." or token.isidentifier() or token[0] == "`" for token in tokens) and len(tokens) <= 5
        return READ if is_table and not {"pragma", "analyze", "analyse"} & set(tokens) else unknown("EXPLAIN")
    if not all(token in listed("sql", "explain_options") for token in tokens[:start]):
        return unknown("EXPLAIN")
    inner = statement.after(start - 1 if tokens[start - 1] == "(" else start)
    facts = _statement_facts(inner, dialects)
    if {"analyze", "analyse"} & set(tokens[:start]) or inner.tokens[0] not in ("insert", "update", "delete"):
        return facts
    written = inner.tokens.index("(") if inner.tokens[0] == "insert" and "(" in inner.tokens else 2
    calls = _unknown_functions(inner.after(written), ())
    return READ | Facts.of(tables=facts.tables) | (WRITE if _clause_effects(inner).programs else calls)


def _copy(statement: Statement, dialects: tuple[str, ...]) -> Facts:
    tokens = statement.tokens
    if "to" not in tokens or len(tokens) < 4:
        return Facts.of(Kind.WRITE, tables=tokens[1:2], targets=tokens[1:2])
    to = len(tokens) - 1 - tokens[::-1].index("to")
    if tokens[1] == "(":
        source = _query_facts(Statement(statement.pieces[1:to]), dialects)
    else:
        source = WRITE if "from" in tokens else Facts.of(Kind.READ, tables=[_unquoted(tokens[1])])
        source |= _secrets_named(statement)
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


def _clause_effects(statement: Statement) -> Facts:
    """Writing CTEs, INTO, locks, variables that are set, and functions known to have an effect."""
    return combined(facts for place in _with_neighbours(statement) if (facts := _effect(*place)))


def _secrets_named(statement: Statement) -> Facts:
    """Tables, columns and settings whose names say that they hold credentials. A setting is named in a string."""
    tokens = statement.tokens
    reads_settings = tokens[0] == "show" or not listed("sql", "settings_readers").isdisjoint(tokens)
    names = {_unquoted(token) for token in tokens if _is_name(token) or (reads_settings and token[0] == "'")}
    qualified = {
        f"{_unquoted(before)}.{_unquoted(after)}"
        for before, token, after in _with_neighbours(statement)
        if token == "."
    }
    is_secret = not listed("sql", "secret_tables").isdisjoint(names | qualified) or any(
        map(names_a_secret, names - listed("sql", "surrogate_keys"))
    )
    return SECRET if is_secret else NOTHING


def _foreign_syntax(statement: Statement) -> Facts:
    """What may start another statement in a database that is not named.

    SQL Server needs no semicolon between two, and others have quotes and comments that no reading here follows.
    """
    found = [
        token
        for before, token, after in _with_neighbours(statement)
        if _starts_a_statement(before, token, after)
        or (token, after) == ("/", "/")
        or (token in ("q", "nq") and after.startswith("'"))
        or (token[:3] in ("'''", '"""') and len(token) > 4)
    ]
    return unknown(*(token[:60].upper() for token in found)) if found else NOTHING


def _unknown_functions(statement: Statement, aliases: tuple[str, ...]) -> Facts:
    names = Counter(unlisted_calls(statement)) - Counter(aliases)
    return unknown(*names) if names else NOTHING


def _with_neighbours(statement: Statement) -> Iterator[tuple[str, str, str]]:
    tokens = statement.tokens
    return zip(("", *tokens), tokens, (*tokens[1:], ""), strict=False)


def _starts_a_statement(before: str, token: str, after: str) -> bool:
    is_part_of_one = before in ("", ".") or (before, token) == ("show", "create") or (token, after) == ("truncate", "(")
    return token in listed("sql", "batch_words") and not is_part_of_one


def _effect(before: str, token: str, after: str) -> Facts | None:
    name = _unquoted(token)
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


def unlisted_calls(statement: Statement) -> Iterator[str]:
    tokens = statement.tokens
    for index, (before, token, after) in enumerate(_with_neighbours(statement)):
        name = _unquoted(token)
        if after != "(" or not _is_name(token) or name in inverted("sql", "functions_with_effects"):
            continue
        if before == "." and _unquoted(tokens[index - 2]) not in listed("sql", "system_schemas"):
            yield f"{_unquoted(tokens[index - 2])}.{name}"
        elif not _is_harmless(name) and token not in listed("sql", "keywords"):
            yield name


def _is_name(token: str) -> bool:
    return token[0].isalpha() or not token[0].isascii() or (token[0] in '_"`[' and token not in ("[", "`"))


def _is_harmless(name: str) -> bool:
    return name in listed("sql", "functions") or name.startswith(tuple(listed("sql", "function_prefixes")))
