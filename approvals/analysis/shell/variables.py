"""What setting and expanding variables does."""

import re
from collections.abc import Iterable

from approvals.analysis.facts import NOTHING, Facts, Kind, unknown
from approvals.analysis.shell.words import ASSIGNMENT, Command, Word
from approvals.analysis.tables import pattern

PLAIN_VALUE = re.compile(r"[\w./~*][\w./~*:@+,-]*")


def exported(word: Word) -> Facts:
    """The environment can make any program run another (LD_PRELOAD, GIT_PAGER), so only listed settings pass."""
    return NOTHING if pattern("shell", "harmless_environment").fullmatch(word.text) else unknown(_name(word))


def assigned(word: Word) -> Facts:
    """Without `export`, a variable reaches programs only if it is already in the environment, as PATH is."""
    return NOTHING if pattern("shell", "own_variables").fullmatch(_name(word)) else exported(word)


def expanded(names: Iterable[str]) -> Facts:
    return Facts.of(Kind.SECRET) if any(map(pattern("shell", "secret_variables").search, names)) else NOTHING


def chosen_variables(commands: list[Command]) -> frozenset[str]:
    """The variables whose value the script may turn into an option.

    Any word may be the name that `read`, `export` or `env` sets, so every word counts.
    """
    names = {_name(word) for command in commands for word in command.words}
    return frozenset(
        names | {_name(word) for command in commands for word in command.assignments if not _plain(word)}
    ) - {""}


def _plain(assignment: Word) -> bool:
    found = ASSIGNMENT.fullmatch(assignment.text)
    return bool(found and PLAIN_VALUE.fullmatch(found[2]))


def _name(word: Word) -> str:
    return word.text.partition("=")[0].removesuffix("+")
