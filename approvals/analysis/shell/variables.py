"""What setting and expanding variables does."""

import re
from collections.abc import Container, Iterator

from approvals.analysis.facts import NOTHING, SECRET, Facts, combined, unknown
from approvals.analysis.names import names_a_secret
from approvals.analysis.shell.words import ASSIGNMENT, Command, Word
from approvals.analysis.tables import listed, pattern

PLAIN_VALUE = re.compile(r"[\w./~][\w./~*:@+,-]*")


def exported(word: Word) -> Facts:
    """The environment can make any program run another (LD_PRELOAD, GIT_PAGER), so only listed settings pass."""
    is_harmless = pattern("shell", "harmless_environment").fullmatch(word.text) and not word.computed
    return NOTHING if is_harmless else unknown(_name(word))


def assigned(word: Word) -> Facts:
    """Without `export`, a variable reaches programs only if it is already in the environment, as PATH is."""
    return NOTHING if pattern("shell", "own_variables").fullmatch(_name(word)) else exported(word)


def shown(name: str) -> Facts:
    """A variable of the environment may hold a credential under any name, so it must be known not to."""
    if names_a_secret(name):
        return SECRET
    is_plain = pattern("secrets", "plain_variables").fullmatch(name) or pattern("shell", "own_variables").fullmatch(
        name
    )
    return NOTHING if is_plain else unknown(f"${name}")


def expanded(command: Command, own: Container[str]) -> Facts:
    """Any program may print its arguments, if only in an error. `own` are the variables that the script has set."""
    inputs = (*(each.target for each in command.redirects), *([command.stdin] if command.stdin else []))
    names = (name for word in (*_printable(command.words), *command.assignments, *inputs) for name in word.expansions)
    return combined(shown(name) for name in names if name not in own or names_a_secret(name))


def chosen_variables(commands: list[Command]) -> frozenset[str]:
    """The variables whose value may be an option, or what another command read.

    Any word may be the name that `read`, `export` or `env` sets, so every word counts. So does a script's own
    variable that this one never sets, since an earlier call to the same shell may have.
    """
    words = [word for command in commands for word in command.words]
    settings = [word for command in commands for word in command.assignments]
    unset = {name for word in words for name in word.expansions} - set(map(_name, settings))
    inherited = filter(pattern("shell", "own_variables").fullmatch, unset)
    return frozenset({*map(_name, words), *(_name(word) for word in settings if not _plain(word)), *inherited}) - {""}


def _printable(words: tuple[Word, ...]) -> Iterator[Word]:
    """A credential that a database client gets as its address, or with an option, is used and not shown."""
    program = words[0].text if words else ""
    if program in ("test", "["):
        return
    for before, word in zip(words[:1] + words, words, strict=False):
        is_login = before.text == program or "-" in (before.text[:1], word.text[:1])
        if not (is_login and program in listed("shell", "credential_users")):
            yield word


def _plain(assignment: Word) -> bool:
    found = ASSIGNMENT.fullmatch(assignment.text)
    return bool(found and PLAIN_VALUE.fullmatch(found[2]))


def _name(word: Word) -> str:
    return word.text.partition("=")[0].removesuffix("+")
