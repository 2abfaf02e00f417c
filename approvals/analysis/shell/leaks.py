"""The ways in which a command that changes nothing can still show a secret, or carry data to another machine."""

from collections.abc import Sequence

from approvals.analysis.facts import CHANGES, NOTHING, SECRET, Facts, Flag, Kind, combined
from approvals.analysis.names import names_a_secret
from approvals.analysis.names import words as words_of
from approvals.analysis.places import (
    ENCODED,
    WEB_ADDRESS,
    has_a_secrets_name,
    is_secret,
    search_finds_secrets,
    url_fetched,
)
from approvals.analysis.shell.arguments import TAKES_THE_REST, Arguments
from approvals.analysis.shell.programs import local_programs
from approvals.analysis.shell.scope import Scope
from approvals.analysis.shell.words import Word
from approvals.analysis.tables import pattern


def secrets_shown(found: Arguments, words: Sequence[Word], scope: Scope) -> Facts:
    """Also puts the files that it reads on the trail, which judges them once the whole call is known."""
    files = list(found.given("file", "paged_file"))
    scope.trail.read += files
    if "pattern" in found.program.roles and _search_shows_secrets(found, files, scope):
        return SECRET
    if scope.privileged and not all(pattern("secrets", "open_to_sudo").fullmatch(word.text) for word in files):
        return SECRET
    only_reads = found.program.kind is Kind.READ or "read" in found.effects
    return SECRET if only_reads and _prints_secrets(found, words) else NOTHING


def data_sent(found: Arguments, words: Sequence[Word], facts: Facts, scope: Scope) -> Facts:
    """Whatever a program is given, it can pass to the machine that it talks to.

    Any program may talk to one, unless it is known to be local. It is no read if it is given what another command
    produced. If the call itself names the host, it is no read if it is given any variable or input.
    """
    names_a_host = bool(facts.hosts) and not _only_wraps(found)
    if facts.kinds & CHANGES or (_is_local(found) and not names_a_host):
        return NOTHING
    stdin = [scope.stdin.given(scope.chosen)] if scope.stdin else []
    sends = scope.fed or any(word.computed for word in (*words, *stdin))
    if names_a_host:
        runs_its_input = found.program.needs and not found.gives(found.program.needs)
        sends |= any(word.dynamic or ENCODED.search(word.text) for word in words) or bool(stdin and not runs_its_input)
    if not sends and not facts.hosts:
        urls = (word.text[url.start() :] for word in words if (url := WEB_ADDRESS.search(word.text)))
        return combined(map(url_fetched, urls))
    return Facts.of(Kind.SEND, flags=[Flag.DYNAMIC], targets=facts.hosts) if sends else NOTHING


def names_a_secret_on_windows(command: str) -> bool:
    """A tool may hand its command to cmd.exe or PowerShell without saying so."""
    variables = ("".join(groups) for groups in pattern("secrets", "windows_variables").findall(command))
    paths = pattern("secrets", "windows_paths").findall(command)
    return any(map(is_secret, paths)) or any(name.lower() == "env" or names_a_secret(name) for name in variables)


def _is_local(found: Arguments) -> bool:
    is_elsewhere = Flag.REMOTE in found.program.flag_set or pattern("shell", "reaching_commands").fullmatch(found.name)
    return not is_elsewhere and (found.name.partition(" ")[0] in local_programs() or found.program.kind is Kind.BUILD)


def _only_wraps(found: Arguments) -> bool:
    """As `timeout` and `sh -c` do. The command inside answers for the hosts that it names."""
    return not found.gives("host") and any(map(found.gives, (*TAKES_THE_REST, "exec")))


def _search_shows_secrets(found: Arguments, files: list[Word], scope: Scope) -> bool:
    places = files or ([] if scope.fed or scope.stdin else [Word(".")])
    scope.trail.searched += places
    picked = [word.text for word in found.given("searched") if not word.text.startswith("!")]
    picked += [f"*.{word.text}" for word in found.given("file_type")]
    sought = "|".join(word.text for word in found.given("pattern"))
    return "quiet" not in found.effects and search_finds_secrets(sought, picked or [word.text for word in places])


def _prints_secrets(found: Arguments, words: Sequence[Word]) -> bool:
    """By the names of its subcommands and options, or of what it is asked for."""
    if pattern("secrets", "printing_programs").match(found.name):
        named = (word.text for word in words if not word.text.startswith("-") and "://" not in word.text)
        return any(names_a_secret(text) or has_a_secrets_name(text) or text == "mysql" for text in named)
    if any(pattern("secrets", "printing_options").fullmatch(f"{found.name} {word.text}") for word in words):
        return True
    if pattern("secrets", "printing_commands").fullmatch(found.name):
        return True
    if _is_local(found):
        return False
    if any(_reveals(word.text.partition("=")[0]) for word in words if word.text.startswith("--")):
        return True
    subcommands = found.name.split()[1:]
    return any(map(names_a_secret, subcommands)) and not pattern("secrets", "listing_commands").fullmatch(found.name)


def _reveals(option: str) -> bool:
    name = " ".join(words_of(option))
    return bool(pattern("secrets", "revealing").search(name)) or (name.startswith("show") and names_a_secret(name))
