"""The ways in which a script loses a file's content without deleting the file."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from approvals.analysis.shell.commands import DESCRIPTOR
from approvals.analysis.shell.words import Command, Redirect, Word
from approvals.analysis.tables import pattern

PRINTS_NOTHING = re.compile(r"(?:(?::|true|false)(?: .*)?|echo(?: -n)?|printf|cat(?: /dev/null)?)? *")


def is_sink(path: Word) -> bool:
    return bool(pattern("places", "sinks").fullmatch(path.text))


def writes_nothing(redirect: Redirect) -> bool:
    is_copy = redirect.operator.endswith("&") and DESCRIPTOR.fullmatch(redirect.target.text)
    return ">" not in redirect.operator or bool(is_copy) or is_sink(redirect.target)


def old_versions(commands: Sequence[Command]) -> set[str]:
    """The names of the files that are read from git's history, as in `git show HEAD:a`."""
    by_git = ([word.text for word in command.words] for command in commands if command.program == "git")
    texts = (text for words in by_git if "show" in words or "cat-file" in words for text in words)
    return {posixpath.basename(text.rpartition(":")[2]) for text in texts if ":" in text} - {""}


def empties_a_file(commands: Sequence[Command]) -> bool:
    """Whether it replaces a file with nothing, or with itself: `sort a > a` empties the file before reading it."""
    read: set[str] = set()  # by the pipeline so far
    is_silent = False
    for command in commands:
        inputs = [each.target for each in command.redirects if each.operator == "<"]
        if inputs or command.stdin or not command.has_input:
            read, is_silent = set(), _prints_nothing(command, inputs)
        operands = () if command.program in ("tee", "echo", "printf") else command.words[1:]
        read.update(posixpath.normpath(word.text) for word in (*operands, *inputs))
        if any(is_silent or posixpath.normpath(file.text) in read for file in _replaced(command)):
            return True
    return False


def _prints_nothing(command: Command, inputs: Sequence[Word]) -> bool:
    if inputs:
        return all(map(is_sink, inputs))
    return not command.stdin and bool(PRINTS_NOTHING.fullmatch(" ".join(word.text for word in command.words)))


def _replaced(command: Command) -> Iterator[Word]:
    yield from (each.target for each in command.redirects if not writes_nothing(each) and ">>" not in each.operator)
    if command.program == "tee" and not any(word.text in ("-a", "--append") for word in command.words):
        yield from (word for word in command.words[1:] if not is_sink(word))
