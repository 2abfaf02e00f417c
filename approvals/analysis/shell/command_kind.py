"""The kind of a command, which an allowance can cover: its words, with `…` in place of the names that may vary."""

import re
import shlex
from itertools import groupby, pairwise

from approvals.analysis import names
from approvals.analysis.facts import Call, Flag, Kind
from approvals.analysis.project import PIECE, Project
from approvals.analysis.shell import analyse_shell
from approvals.analysis.shell.commands import arguments_of
from approvals.analysis.shell.overwriting import writes_nothing
from approvals.analysis.shell.programs import Arguments
from approvals.analysis.shell.syntax import parse
from approvals.analysis.shell.words import Word
from approvals.analysis.tables import listed, pattern

ANY = "…"
LONGEST = 2_000  # characters of a command, which may be analysed under its task's lock
POSSIBLE_KINDS = {Kind.READ, Kind.BUILD, Kind.WRITE}
PLAIN_NAME = re.compile(r"[\w./](?:[\w./+-]|::)*")
NAMING_ROLES = {"path", "file", "output", "changed"}
NO_PROJECT = Project("/any/folder", {}, "/any/folder")


def command_kind(call: Call) -> str:
    """Such as `git tag -a … -m …`. Two commands are of one kind if this is equal. Blank if nothing in it may vary."""
    source = call.args.get("command")
    if not (call.tool == "shell" or (call.tool == "Bash" and call.cwd)):
        return ""
    if not isinstance(source, str) or len(source) > LONGEST or not (words := _only_command(source)):
        return ""
    found = arguments_of(words)
    if not found or pattern("shell", "commands_of_no_kind").fullmatch(found.name):
        return ""
    project, pieces = Project.of(call) if call.cwd else NO_PROJECT, PIECE.findall(source)
    parts = [shlex.quote(words[0].text)]
    for before, word in pairwise(words):
        is_inside = word.text in pieces and project.contains(word.text)  # links are looked up only for such a piece
        varies = _is_message(found, before, word) or (is_inside and _is_name(found, before, word))
        parts.append(ANY if varies else shlex.quote(word.text))
    if ANY not in parts:
        return ""
    return " ".join(ANY if part == ANY else " ".join(same) for part, same in groupby(parts))


def _only_command(source: str) -> tuple[Word, ...]:
    """The words of a script that is one understood command, with nothing left for the shell to work out."""
    facts = analyse_shell(source)
    if not facts.kinds <= POSSIBLE_KINDS or facts.flags - {Flag.RECURSIVE}:
        return ()
    command, *others = parse(source, 0).commands
    is_plain = not (others or command.assignments or command.stdin or command.has_input)
    is_plain &= all(map(writes_nothing, command.redirects)) and not any(word.dynamic for word in command.words)
    return command.words if is_plain else ()


def _is_message(found: Arguments, before: Word, word: Word) -> bool:
    is_value = any(word is given[0] for _, given in found.values)
    return is_value and bool(pattern("shell", "message_options").fullmatch(f"{found.name} {before.text}"))


def _is_name(found: Arguments, before: Word, word: Word) -> bool:
    """Whether it is an operand that only names something. A verb may be a subcommand that the tables lack."""
    role = next((role for role, operand in found.operands if operand is word), "")
    has_plain_text = found.name.partition(" ")[0] in listed("shell", "programs_that_take_names")
    is_naming = role in NAMING_ROLES or (role == "text" and has_plain_text and not names.change_named(word.text))
    return is_naming and bool(PLAIN_NAME.fullmatch(word.text)) and not _may_take_a_value(found, before.text)


def _may_take_a_value(found: Arguments, text: str) -> bool:
    """Whether it is an option that the tables lack, so that the word after it may be its value."""
    if not text.startswith("-") or text == "--" or "=" in text:
        return False
    is_long = text.startswith("--") or found.program.style == "words"
    return (text if is_long else f"-{text[-1]}") not in found.program.known_options
