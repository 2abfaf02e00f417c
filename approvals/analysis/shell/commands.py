"""Works out what each command of a script does, following wrappers into the commands that they run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from approvals.analysis.facts import NOTHING, UNPARSED, Facts, Flag, Kind, combined, unknown
from approvals.analysis.shell.arguments import Arguments, read_arguments
from approvals.analysis.shell.effects import own_facts, redirect_facts
from approvals.analysis.shell.leaks import data_sent, secrets_shown
from approvals.analysis.shell.programs import Program, programs
from approvals.analysis.shell.roles import DYNAMIC, role_facts
from approvals.analysis.shell.scope import Scope
from approvals.analysis.shell.sweeping import sweeping_facts
from approvals.analysis.shell.syntax import parse
from approvals.analysis.shell.targets import target_facts
from approvals.analysis.shell.variables import assigned, chosen_variables, expanded, exported
from approvals.analysis.shell.words import ASSIGNMENT, Command, Word
from approvals.analysis.tables import listed, table

PLACEHOLDER = re.compile(r"\{[/.]*\}")
FOUND = Word("{}", dynamic=True, splits=True, computed=True)
FROM_INPUT = Word("…", dynamic=True, splits=True, wild=True, computed=True)
VERSIONED = re.compile(r"(?<=[a-z]{3})\d\.\d+$")


def script_facts(source: str, scope: Scope) -> Facts:
    script = parse(source, scope.depth)
    chosen = chosen_variables(script.commands)
    parts = [_command(command, scope.inner(command.stdin, chosen, command.fed)) for command in script.commands]
    return combined([*parts, NOTHING if script.understood else UNPARSED])


def _command(command: Command, scope: Scope) -> Facts:
    parts = [(exported if command.words else assigned)(word.given(scope.chosen)) for word in command.assignments]
    parts += [redirect_facts(each.operator, each.target.given(scope.chosen)) for each in command.redirects]
    parts.append(expanded(command, scope.trail.variables))
    scope.trail.read += [each.target.given(scope.chosen) for each in command.redirects if each.operator in ("<", "0<")]
    for word in command.assignments:
        scope.trail.assign(word)
    if command.words:
        parts.append(_run([word.given(scope.chosen) for word in command.words], scope))
    return combined(parts)


def _run(words: Sequence[Word], scope: Scope) -> Facts:
    scope.allowance.spend(len(words))
    written = words[0].text
    folder, slash, name = written.rpartition("/")
    program = programs().get(name) or programs().get(VERSIONED.sub("", name))
    if words[0].dynamic or program is None:
        return Facts.of(
            Kind.UNKNOWN, programs=[written], unrecognised=[written], flags=[Flag.DYNAMIC] * words[0].dynamic
        )
    facts = _program(name, program, words[1:], scope)
    # A local file may have any name. If that is a build tool's, it is the project's own code either way.
    if slash and folder not in listed("shell", "system_folders") and facts.kind is not Kind.BUILD:
        return facts | unknown(written)
    return facts


def _program(name: str, program: Program, words: Sequence[Word], scope: Scope) -> Facts:
    if _asks_for_help(name, program, [word.text for word in words]):
        return Facts.of(Kind.READ, programs=[name])
    found = read_arguments(name, program, words)
    parts = [secrets_shown(found, words, scope), target_facts(found, words)]
    scope.trail.follow(found)
    if Flag.PRIVILEGED in found.program.flag_set:
        scope = replace(scope, privileged=True)
    parts += [_value(role, value, found, scope) for role, value in found.values]
    if program_needs := found.program.needs:
        parts.append(NOTHING if found.gives(program_needs) or "read" in found.effects else _without_input(found, scope))
    facts = combined([own_facts(name, found), *parts])
    return combined([facts, data_sent(found, words, facts, scope), sweeping_facts(found, facts, scope.trail)])


def _asks_for_help(name: str, program: Program, texts: list[str]) -> bool:
    if texts in (["--version"], ["--help"]):
        return True
    if texts[-1:] != ["--help"] or name not in listed("shell", "help_for_subcommands"):
        return False
    for text in texts[:-1]:
        subcommand = program.subcommands.get(text)
        if subcommand is None or subcommand.kind is Kind.BUILD:
            return False
        program = subcommand
    return True


def _without_input(found: Arguments, scope: Scope) -> Facts:
    """A shell or a database client that was given nothing to run takes it from its standard input."""
    role, kind = found.program.needs, Kind(found.program.otherwise)
    if scope.stdin and (role in ("shell", "script") or role in table("clients")):
        return _value(role, (scope.stdin,), found, scope)
    return unknown(found.name) if kind is Kind.UNKNOWN else Facts.of(kind)


def _value(role: str, words: tuple[Word, ...], found: Arguments, scope: Scope) -> Facts:
    match role:
        case "command":
            return _run(words, scope.inner(scope.stdin))
        case "environment":
            settings = list(takewhile(lambda word: ASSIGNMENT.match(word.text) and not word.splits, words))
            rest = words[len(settings) :]
            facts = _run(rest, scope.inner(scope.stdin)) if rest else _without_input(found, scope)
            return combined([facts, *map(exported, settings)])
        case "shell" | "script":
            source = words[:1] if role == "shell" else words
            facts = script_facts(" ".join(word.text for word in source), scope.inner(None))
            return facts | DYNAMIC if any(word.dynamic for word in source) else facts
        case "exec":
            return _exec(words, found, scope)
        case "each":
            return _each(words, found, scope)
        case "placeholder":
            return DYNAMIC if words[0].dynamic else NOTHING
    return role_facts(role, words[0], found.name)


def _exec(words: tuple[Word, ...], found: Arguments, scope: Scope) -> Facts:
    """Paths take the place of `{}`, and fd appends them if there is none. They begin with a folder, never a dash."""
    filled = [replace(word, dynamic=True, computed=True) if PLACEHOLDER.search(word.text) else word for word in words]
    if filled == list(words):
        filled.append(FOUND)
    facts = _run([FOUND if word.text == FOUND.text else word for word in filled], scope.inner(None))
    folders = {word.text for _, word in found.operands if word.text not in ("(", ")", "!", ",")} or {"."}
    targets = facts.targets - {"{}"} | folders if "{}" in facts.targets else facts.targets
    return replace(facts, paths=facts.paths - {"{}"}, targets=targets)


def _each(words: tuple[Word, ...], found: Arguments, scope: Scope) -> Facts:
    """`xargs` adds its input to the command, or puts it in place of a placeholder."""
    marks = ["{}", *(value[0].text for role, value in found.values if role == "placeholder")]
    filled = [
        replace(word, dynamic=True, wild=True) if any(mark in word.text for mark in marks) else word for word in words
    ]
    facts = _run([*filled, FROM_INPUT], scope.inner(None))
    names = {FROM_INPUT.text, *marks}
    flags = facts.flags | {Flag.DYNAMIC} if facts.targets & names else facts.flags
    return replace(facts, flags=flags, paths=facts.paths - names, targets=facts.targets - names)
