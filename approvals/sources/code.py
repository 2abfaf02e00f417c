"""The values inside SQL and shell commands."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from approvals.analysis.facts import MAX_CHARACTERS, MAX_TOKENS, TooLargeError
from approvals.analysis.sql import DIALECTS, SYNONYMS

if TYPE_CHECKING:
    from sqlglot import exp

Named = tuple[str, str | int | float]


def sql_literals(query: str, dialect: str) -> list[Named]:
    """Each literal in the order written, with the column that it is compared with or stored in, if that is plain."""
    import sqlglot  # slow to import

    if len(query) > MAX_CHARACTERS:
        return []
    dialect = SYNONYMS.get(dialect, dialect)
    for read in (dialect,) if dialect in DIALECTS else DIALECTS:
        with suppress(Exception):  # odd input also makes sqlglot raise errors that are not its own
            trees = sqlglot.parse(query, read=read, max_nodes=200 + min(4 * len(query), 8 * MAX_TOKENS))
            return [one for tree in trees if tree for one in _literals(tree)]
    return []


def command_words(command: str) -> Iterator[tuple[str, str]]:
    """The operands of each command in a script, each with the long option that it follows, if any."""
    from approvals.analysis.shell.syntax import parse  # loads tree-sitter

    try:
        commands = parse(command, 0).commands if len(command) <= MAX_CHARACTERS else []
    except TooLargeError:
        return
    for one in commands:
        option = ""
        for word in (*one.assignments, *one.words[1:], *(redirect.target for redirect in one.redirects), one.stdin):
            text = word.text if word else ""
            name, is_pair, value = text.partition("=")
            if is_pair and name.lstrip("-").replace("-", "_").isidentifier():
                yield name.lstrip("-"), value
            elif text and not text.startswith("-"):
                yield option, text
            option = text[2:] if text.startswith("--") and not is_pair else ""


def _literals(tree: "exp.Expr") -> Iterator[Named]:
    from sqlglot import exp

    for node in sorted(tree.find_all(exp.Literal, bfs=False), key=lambda one: one.meta.get("start", 0)):
        if node.is_string:
            yield _column(node), node.name.strip("%") if isinstance(node.parent, exp.Like | exp.ILike) else node.name
        else:
            number = int(node.name) if node.name.isdecimal() else float(node.name)
            yield _column(node), -number if isinstance(node.parent, exp.Neg) else number


def _column(literal: "exp.Expr") -> str:
    from sqlglot import exp

    parent = literal.parent
    if isinstance(parent, exp.Tuple) and (insert := parent.find_ancestor(exp.Insert)):
        columns = insert.this.expressions
        return str(columns[literal.index].name) if literal.index is not None and literal.index < len(columns) else ""
    if isinstance(parent, exp.EQ | exp.In | exp.Like | exp.ILike) and (column := parent.find(exp.Column)):
        return column.name
    return ""
