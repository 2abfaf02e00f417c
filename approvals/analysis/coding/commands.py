"""A coding agent's shell commands, and whether a build keeps to its project."""

import re
from collections.abc import Mapping
from typing import Any

from approvals.analysis.coding.files import IN_PROJECT
from approvals.analysis.coding.project import Project
from approvals.analysis.facts import SECRET, UNPARSED, Facts, Kind, unknown
from approvals.analysis.shell import analyse_shell
from approvals.analysis.shell.words import Command, Word
from approvals.analysis.tables import listed, pattern

WIDENING = ("dangerouslyDisableSandbox", "allowed_domains")
PIECE = re.compile(r"[^\s=,:;&|<>()'\"]+")
PREFIX = re.compile(r"@|-[A-Za-z0-9]{1,20}")  # a path can start anywhere in it, as in -sC../other or @../options
STILL_QUOTED = re.compile(r"""["'\\]""")  # an inner shell would read it as another word
UNFORESEEABLE = re.compile(r"[$`{]|(?:^|/)\.[^/]*[*?\[]")  # a glob such as .* can match the parent folder
MOVES = {"cd", "pushd", "popd"}


def command_facts(args: Mapping[str, Any], project: Project) -> Facts:
    if not isinstance(command := args.get("command"), str):
        return UNPARSED
    facts = analyse_shell(command)
    if widened := [name for name in WIDENING if args.get(name)]:
        facts |= unknown(*widened)
    if any(project.is_secret(path) for path in facts.paths if path in project.links):
        facts |= SECRET
    if facts.kind is Kind.BUILD and _keeps_to(project, command):
        facts |= IN_PROJECT
    return facts


def _keeps_to(project: Project, source: str) -> bool:
    """Build tools take paths in too many ways to list, so every piece of every word is taken for one."""
    from approvals.analysis.shell.syntax import parse  # loads tree-sitter

    commands = parse(source, 0).commands
    moves = sum(word.text in MOVES for command in commands for word in command.words[:1])
    # Each word is placed from `cwd`, which says little once the command has moved twice.
    return moves <= 1 and all(_command_keeps_to(project, command) for command in commands)


def _command_keeps_to(project: Project, command: Command) -> bool:
    program, arguments = command.words[:1], command.words[1:]
    inputs = [each.target for each in command.redirects if not pattern("places", "sinks").fullmatch(each.target.text)]
    return (
        all(_is_own_program(project, word.text) for word in program)
        and all(_word_keeps_to(project, word) for word in (*command.assignments, *arguments, *inputs))
        and not _moves_unseen(command)
    )


def _is_own_program(project: Project, name: str) -> bool:
    """Links are not followed: a virtual environment's Python is one, to the system's."""
    return name.rpartition("/")[0] in listed("shell", "system_folders") or Project(project.folder, {}).holds(name)


def _word_keeps_to(project: Project, word: Word) -> bool:
    if (word.dynamic and UNFORESEEABLE.search(word.text)) or "://" in word.text or STILL_QUOTED.search(word.text):
        return False
    pieces = PIECE.findall(word.text)
    paths = [word.text, *(path for piece in pieces for path in _readings(piece))]
    return MOVES.isdisjoint(pieces) and all(map(project.holds, paths))


def _readings(piece: str) -> list[str]:
    prefix = PREFIX.match(piece)
    return [piece[start:] for start in range(prefix.end() + 1 if prefix else 1)]


def _moves_unseen(command: Command) -> bool:
    """`cd` alone and `cd -` go to a folder that they do not name."""
    match [word.text for word in command.words]:
        case ["cd" | "pushd", folder]:
            return folder.startswith(("-", "+"))
        case [program, *_]:
            return program in MOVES
    return False
