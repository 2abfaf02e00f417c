"""Sorts the tokens of a simple command into assignments, words and redirects."""

import re

from approvals.analysis.limits import MAX_WORDS, TooLargeError
from approvals.analysis.shell.scanner import Scanner
from approvals.analysis.shell.words import ASSIGNMENT, Command, Redirect, UnparsedError, Word

CONDITION_OPERATORS = re.compile(r"&&|\|\||[<>](?!\()|[()|]")
COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
NUMBER = re.compile(r"-?\d+|\$[?#]|\$\{#\w+\}")


def simple_command(scanner: Scanner, start: int, end: int, heredoc: Word | None) -> Command:
    words: list[Word] = []
    assignments: list[Word] = []
    redirects: list[Redirect] = []
    tokens = scanner.tokens(start, end)
    for written, word in tokens:
        if len(words) + len(assignments) + len(redirects) > MAX_WORDS:
            raise TooLargeError
        if word is None:
            redirects.append(_redirect(written, next(tokens, ("", None))[1]))
        else:
            (assignments if not words and ASSIGNMENT.match(written) else words).append(word)
    stdin = _stdin(redirects, heredoc)
    fed = not stdin and any("<" in each.operator and each.target.text != "/dev/null" for each in redirects)
    return Command(tuple(words), tuple(assignments), tuple(redirects), stdin, fed)


def conditional(scanner: Scanner, start: int, end: int) -> Command:
    """`[[ … ]]` evaluates the sides of a numeric comparison, and so runs any command that they hold."""
    texts = [word.text if word else written for written, word in scanner.tokens(start, end, CONDITION_OPERATORS)]
    sides = [texts[i + step] for i, text in enumerate(texts[:-1]) if text in COMPARISONS for step in (-1, 1)]
    if "-v" in texts or "]]" in texts[:-1] or not all(map(NUMBER.fullmatch, sides)):
        raise UnparsedError
    return Command((Word("test"),))


def loop_variable(scanner: Scanner, start: int, end: int) -> Command:
    """`for name in a b` assigns each value to the name."""
    _, name, *rest = simple_command(scanner, start, end, None).words
    values = rest[1:] or [Word("$@", dynamic=True, splits=True, wild=True)]
    return Command(assignments=tuple(value.assigned_to(name.text) for value in values))


def _redirect(operator: str, target: Word | None) -> Redirect:
    if target is None:
        raise UnparsedError
    return Redirect(operator, target)


def _stdin(redirects: list[Redirect], heredoc: Word | None) -> Word | None:
    if sum(redirect.operator.lstrip("0123456789") in ("<<", "<<-") for redirect in redirects) != bool(heredoc):
        raise UnparsedError
    inputs = [redirect for redirect in redirects if "<" in redirect.operator or redirect.operator.startswith("0")]
    if len(inputs) != 1:
        return None
    return {"<<": heredoc, "<<-": heredoc, "<<<": inputs[0].target}.get(inputs[0].operator)
