"""What setting and expanding variables does."""

import re

from approvals.analysis.facts import NOTHING, Facts, Kind, combined, unknown
from approvals.analysis.shell.words import ASSIGNMENT, Command, Word
from approvals.analysis.tables import listed, pattern

EXPANDED_NAME = re.compile(r"\$\{?(\w+)")
PLAIN_VALUE = re.compile(r"[\w./~*][\w./~*:@+,-]*")


def exported(word: Word) -> Facts:
    """The environment can make any program run another (LD_PRELOAD, GIT_PAGER), so only listed settings pass."""
    return NOTHING if pattern("shell", "harmless_environment").fullmatch(word.text) else unknown(_name(word))


def assigned(word: Word) -> Facts:
    """Without `export`, a variable reaches programs only if it is already in the environment, as PATH is."""
    return NOTHING if pattern("shell", "own_variables").fullmatch(_name(word)) else exported(word)


def shown(name: str) -> Facts:
    return Facts.of(Kind.SECRET) if pattern("shell", "secret_variables").search(name) else NOTHING


def expanded(command: Command) -> Facts:
    """A credential that is handed to a database client is used, not shown."""
    if command.words and command.words[0].text in listed("shell", "credential_users"):
        return NOTHING
    words = (*command.words, *command.assignments, *([command.stdin] if command.stdin else []))
    return combined(shown(name) for word in words if word.dynamic for name in EXPANDED_NAME.findall(word.text))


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
