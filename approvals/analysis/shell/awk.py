"""Reads an awk program for the ways in which it can do more than print: commands, pipes and redirects."""

import re
from collections.abc import Iterator

from approvals.analysis.facts import NOTHING, Facts, Kind, unknown
from approvals.analysis.shell.words import UnparsedError

TOKEN = re.compile(
    r"""(?P<gap>[ \t]+|\\\n|\#[^\n]*)|"(?:[^"\\\n]|\\.)*+"|[A-Za-z_]\w*|[\d.]+|\|\||&&|\+\+|--|>=|.""", re.DOTALL
)
REGEX = re.compile(r"/(?>(?:\\.|\[\^?+\]?+(?>(?:\[:\w+:\]|\\[^/\]]|[^\]/\n\\])*)\]|[^/\\\n\[])*)/")
BEFORE_A_REGEX = {"print", "printf", "return", "else", "do", "in", "case", "exit"}
UNCLEAR_BEFORE_A_SLASH = {"++", "--", "length", "getline", "$", "condition"}
ESCAPES = {"system", "|", "@", "ARGV", "SYMTAB", "extension"}


def awk_facts(program: str) -> Facts:
    try:
        tokens = list(_tokens(program))
    except UnparsedError:
        return unknown("awk")
    if found := ESCAPES.intersection(tokens) | ({"getline"} if {"getline", "<"} <= set(tokens) else set()):
        return unknown(*(f"awk {token}" for token in found))
    if _redirects(tokens):
        return Facts.of(Kind.WRITE)
    return Facts.of(Kind.SECRET) if "ENVIRON" in tokens else NOTHING


def _tokens(program: str) -> Iterator[str]:
    position, previous, openers = 0, "\n", []
    while found := TOKEN.match(program, position):
        token, position = found[0], found.end()
        if found.lastgroup == "gap":
            continue
        if token == '"':
            raise UnparsedError
        if token == "/" and not _divides(previous):
            if previous in UNCLEAR_BEFORE_A_SLASH or not (regex := REGEX.match(program, found.start())):
                raise UnparsedError
            token, position = '"regex"', regex.end()
        yield token
        if token == "(":
            openers.append(previous)
        ends_condition = token == ")" and bool(openers) and openers.pop() in ("if", "while", "for")
        previous = "condition" if ends_condition else token


def _divides(previous: str) -> bool:
    is_value = previous[0].isalnum() or previous[0] in '_.")]'
    return is_value and previous not in BEFORE_A_REGEX and previous not in UNCLEAR_BEFORE_A_SLASH


def _redirects(tokens: list[str]) -> bool:
    """In a print statement, `>` outside brackets names a file. Anywhere else it compares."""
    depth: int | None = None
    for previous, token in zip(["", *tokens], tokens, strict=False):
        if token in ("print", "printf"):
            depth = 0
        elif token in (";", "}") or (
            token == "\n" and depth == 0 and previous not in (",", "&&", "||", "?", ":", "\n")
        ):
            depth = None
        elif depth is not None:
            depth += (token == "(") - (token == ")")
            if token == ">" and depth <= 0:
                return True
    return False
