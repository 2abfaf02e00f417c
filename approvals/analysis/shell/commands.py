"""What each command of a script does, including the commands that wrappers such as `sudo` and `xargs` run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from approvals.analysis.facts import CHANGES, NOTHING, SECRET, SWEEPING, UNPARSED, Facts, Flag, Kind, combined, unknown
from approvals.analysis.names import (
    ENCODED,
    WEB_ADDRESS,
    file_read,
    file_written,
    has_a_secrets_name,
    is_secret,
    names_a_secret,
    search_finds_secrets,
    url_fetched,
)
from approvals.analysis.names import words as words_of
from approvals.analysis.shell.programs import (
    TAKES_THE_REST,
    Arguments,
    Program,
    local_programs,
    programs,
    read_arguments,
)
from approvals.analysis.shell.roles import DYNAMIC, build_facts, role_facts
from approvals.analysis.shell.scope import PathTracker, Scope, assigned, chosen_variables, expanded, exported
from approvals.analysis.shell.syntax import parse
from approvals.analysis.shell.words import ASSIGNMENT, Command, Word
from approvals.analysis.tables import listed, pattern, table

PLACEHOLDER = re.compile(r"\{[/.]*\}")
FOUND = Word("{}", dynamic=True, splits=True, computed=True)
FROM_INPUT = Word("…", dynamic=True, splits=True, may_be_option=True, computed=True)
VERSIONED = re.compile(r"(?<=[a-z]{3})\d\.\d+$")
KINDS = {kind.value: kind for kind in Kind}
FLAGS = {flag.value: flag for flag in Flag if flag is not Flag.SWEEPING}  # which a dry run does not carry
TARGET_ROLES = {"text", "path", "file", "remote_path", "changed", "resource", "destination", "refspec"}
DESCRIPTOR = re.compile(r"\d+-?|-")


def call_facts(source: str) -> Facts:
    scope = Scope()
    facts = _script_facts(source, scope)
    return facts | SECRET if scope.tracker.reaches_a_secret() or _names_a_secret_on_windows(source) else facts


def program_facts(words: Sequence[Word]) -> Facts:
    """The facts of one program with its arguments, apart from any script around it."""
    return _run_facts(words, Scope())


def arguments_of(words: Sequence[Word]) -> Arguments | None:
    """The arguments of a program by their roles, if the tables have it."""
    name = words[0].text.rpartition("/")[2]
    return read_arguments(name, program, words[1:]) if (program := _program(name)) else None


def _program(name: str) -> Program | None:
    return programs().get(name) or programs().get(VERSIONED.sub("", name))


def _script_facts(source: str, scope: Scope) -> Facts:
    script = parse(source, scope.depth)
    chosen = chosen_variables(script.commands)
    parts = [
        _command_facts(command, scope.inner(command.stdin, chosen, command.has_input)) for command in script.commands
    ]
    return combined([*parts, NOTHING if script.understood else UNPARSED])


def _command_facts(command: Command, scope: Scope) -> Facts:
    parts = [(exported if command.words else assigned)(word.given(scope.chosen)) for word in command.assignments]
    parts += [_redirect_facts(each.operator, each.target.given(scope.chosen)) for each in command.redirects]
    parts.append(expanded(command, scope.tracker.variables))
    scope.tracker.read += [
        each.target.given(scope.chosen) for each in command.redirects if each.operator in ("<", "0<")
    ]
    for word in command.assignments:
        scope.tracker.assign(word)
    if command.words:
        parts.append(_run_facts([word.given(scope.chosen) for word in command.words], scope))
    return combined(parts)


def _run_facts(words: Sequence[Word], scope: Scope) -> Facts:
    scope.quota.spend(len(words))
    written = words[0].text
    folder, slash, name = written.rpartition("/")
    program = _program(name)
    if words[0].dynamic or program is None:
        return Facts.of(
            Kind.UNKNOWN, programs=[written], unrecognised=[written], flags=[Flag.DYNAMIC] * words[0].dynamic
        )
    facts = _program_facts(name, program, words[1:], scope)
    # A local file may have any name. If that is a build tool's, it is the project's own code either way.
    if slash and folder not in listed("shell", "system_folders") and facts.kind is not Kind.BUILD:
        return facts | unknown(written)
    return facts


def _program_facts(name: str, program: Program, words: Sequence[Word], scope: Scope) -> Facts:
    if _asks_for_help(name, program, [word.text for word in words]):
        return Facts.of(Kind.READ, programs=[name])
    found = read_arguments(name, program, words)
    parts = [_secrets_shown(found, words, scope), build_facts(found, words)]
    scope.tracker.follow(found)
    if Flag.PRIVILEGED in found.program.flag_set:
        scope = replace(scope, privileged=True)
    parts += [_value_facts(role, value, found, scope) for role, value in found.values]
    if program_needs := found.program.needs:
        parts.append(NOTHING if found.gives(program_needs) or "read" in found.effects else _without_input(found, scope))
    facts = combined([_own_facts(name, found), *parts])
    return combined([facts, _data_sent(found, words, facts, scope), _sweeping_facts(found, facts, scope.tracker)])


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
    """The facts of a shell or a database client that was given nothing to run, and so runs its standard input."""
    role, kind = found.program.needs, Kind(found.program.otherwise)
    if scope.stdin and (role in ("shell", "script") or role in table("clients")):
        return _value_facts(role, (scope.stdin,), found, scope)
    return unknown(found.name) if kind is Kind.UNKNOWN else Facts.of(kind)


def _value_facts(role: str, words: tuple[Word, ...], found: Arguments, scope: Scope) -> Facts:
    match role:
        case "command":
            return _run_facts(words, scope.inner(scope.stdin))
        case "environment":
            settings = list(takewhile(lambda word: ASSIGNMENT.match(word.text) and not word.splits, words))
            rest = words[len(settings) :]
            facts = _run_facts(rest, scope.inner(scope.stdin)) if rest else _without_input(found, scope)
            return combined([facts, *map(exported, settings)])
        case "shell" | "script":
            source = words[:1] if role == "shell" else words
            facts = _script_facts(" ".join(word.text for word in source), scope.inner(None))
            return facts | DYNAMIC if any(word.dynamic for word in source) else facts
        case "exec":
            return _exec_facts(words, found, scope)
        case "each":
            return _xargs_facts(words, found, scope)
        case "placeholder":
            return DYNAMIC if words[0].dynamic else NOTHING
    return role_facts(role, words[0], found.name)


def _exec_facts(words: tuple[Word, ...], found: Arguments, scope: Scope) -> Facts:
    """The facts of the command that `find -exec` or `fd -x` runs, with paths in place of `{}` or else appended."""
    filled = [replace(word, dynamic=True, computed=True) if PLACEHOLDER.search(word.text) else word for word in words]
    if filled == list(words):
        filled.append(FOUND)
    facts = _run_facts([FOUND if word.text == FOUND.text else word for word in filled], scope.inner(None))
    folders = {word.text for _, word in found.operands if word.text not in ("(", ")", "!", ",")} or {"."}
    targets = facts.targets - {"{}"} | folders if "{}" in facts.targets else facts.targets
    return replace(facts, paths=facts.paths - {"{}"}, targets=targets)


def _xargs_facts(words: tuple[Word, ...], found: Arguments, scope: Scope) -> Facts:
    """The facts of the command that `xargs` runs, with its input appended or in place of a placeholder."""
    marks = ["{}", *(value[0].text for role, value in found.values if role == "placeholder")]
    filled = [
        replace(word, dynamic=True, may_be_option=True) if any(mark in word.text for mark in marks) else word
        for word in words
    ]
    facts = _run_facts([*filled, FROM_INPUT], scope.inner(None))
    names = {FROM_INPUT.text, *marks}
    flags = facts.flags | {Flag.DYNAMIC} if facts.targets & names else facts.flags
    return replace(facts, flags=flags, paths=facts.paths - names, targets=facts.targets - names)


def _own_facts(name: str, found: Arguments) -> Facts:
    """What a program does itself, apart from any command that it runs."""
    only_lists = "read" in found.effects
    kinds = {KINDS[effect] for effect in found.effects if effect in KINDS} or {found.program.kind}
    kinds |= set() if only_lists else {found.program.kind}
    flags = found.program.flag_set | {FLAGS[effect] for effect in found.effects if effect in FLAGS}
    operands = [(role, word) for role, word in found.operands if not (only_lists and role == "changed")]
    parts = [role_facts(role, word, found.name) for role, word in operands]
    if found.unrecognised or Kind.UNKNOWN in kinds:
        parts.append(unknown(*found.unrecognised or [found.name]))
    if kinds & CHANGES:
        hosts = [host for part in parts for host in part.hosts] if Kind.SEND in kinds else []
        parts.append(Facts.of(targets=[*(word.text for word in _target_words(found)), *hosts]))
    return combined([Facts(frozenset(kinds), flags, programs=frozenset([name])), *parts])


def _target_words(found: Arguments) -> list[Word]:
    words = [word for role, word in found.operands if role in TARGET_ROLES and word.text not in "()!,"]
    return words[-1:] if found.program.target == "last" else words


def _redirect_facts(operator: str, target: Word) -> Facts:
    operator = operator.lstrip("0123456789")
    if operator.startswith("<<") or (operator.endswith("&") and DESCRIPTOR.fullmatch(target.text)):
        return NOTHING
    if operator != "<":
        return file_written(target.text)
    # The shell opens a connection for /dev/tcp/…, so the start of the name must be known.
    may_connect = target.may_be_option or (target.dynamic and target.text.startswith("/dev"))
    return file_read(target.text) | (DYNAMIC if may_connect else NOTHING)


def _sweeping_facts(found: Arguments, facts: Facts, tracker: PathTracker) -> Facts:
    """Flags a command that destroys the whole of something, and not just a part."""
    if "read" in found.effects or not facts.kinds & CHANGES:
        return NOTHING
    declared = Flag.SWEEPING in found.effects or pattern("sweeping", "commands").fullmatch(found.name)
    destroys = Kind.DELETE in facts.kinds or found.program.kind is Kind.WRITE  # not `find / -exec chmod`
    return SWEEPING if declared or (destroys and _targets_a_whole(found, tracker)) else NOTHING


def _targets_a_whole(found: Arguments, tracker: PathTracker) -> bool:
    if not found.program.sweeps or "narrow" in found.effects:
        return False
    words = [*_target_words(found), *found.given(found.program.needs)]
    names = (name for word in words for name in (word.text, *tracker.paths(word)))
    return any(map(pattern("sweeping", found.program.sweeps).fullmatch, names))


def _secrets_shown(found: Arguments, words: Sequence[Word], scope: Scope) -> Facts:
    """SECRET if it prints one. The files that it reads go to the tracker, which judges them at the end."""
    files = list(found.given("file", "paged_file"))
    scope.tracker.read += files
    if "pattern" in found.program.roles and _search_shows_secrets(found, files, scope):
        return SECRET
    if scope.privileged and not all(pattern("secrets", "open_to_sudo").fullmatch(word.text) for word in files):
        return SECRET
    only_reads = found.program.kind is Kind.READ or "read" in found.effects
    return SECRET if only_reads and _prints_secrets(found, words) else NOTHING


def _data_sent(found: Arguments, words: Sequence[Word], facts: Facts, scope: Scope) -> Facts:
    """What a command that changes nothing may still send to another machine.

    A program that is not known to be local may send whatever another command produced for it. If the call names a
    host, the program may also send any variable or input.
    """
    names_a_host = bool(facts.hosts) and not _only_wraps(found)
    if facts.kinds & CHANGES or (_is_local(found) and not names_a_host):
        return NOTHING
    stdin = [scope.stdin.given(scope.chosen)] if scope.stdin else []
    sends = scope.has_input or any(word.computed for word in (*words, *stdin))
    if names_a_host:
        runs_its_input = found.program.needs and not found.gives(found.program.needs)
        sends |= any(word.dynamic or ENCODED.search(word.text) for word in words) or bool(stdin and not runs_its_input)
    if not sends and not facts.hosts:
        urls = (word.text[url.start() :] for word in words if (url := WEB_ADDRESS.search(word.text)))
        return combined(map(url_fetched, urls))
    return Facts.of(Kind.SEND, flags=[Flag.DYNAMIC], targets=facts.hosts) if sends else NOTHING


def _names_a_secret_on_windows(command: str) -> bool:
    """Whether cmd.exe or PowerShell would read a secret in it. A tool may use either without saying so."""
    variables = ("".join(groups) for groups in pattern("secrets", "windows_variables").findall(command))
    paths = pattern("secrets", "windows_paths").findall(command)
    return any(map(is_secret, paths)) or any(name.lower() == "env" or names_a_secret(name) for name in variables)


def _is_local(found: Arguments) -> bool:
    is_elsewhere = Flag.REMOTE in found.program.flag_set or pattern("shell", "reaching_commands").fullmatch(found.name)
    return not is_elsewhere and (found.name.partition(" ")[0] in local_programs() or found.program.kind is Kind.BUILD)


def _only_wraps(found: Arguments) -> bool:
    """Whether it just runs another command, as `timeout` and `sh -c` do. Any hosts are then that command's."""
    return not found.gives("host") and any(map(found.gives, (*TAKES_THE_REST, "exec")))


def _search_shows_secrets(found: Arguments, files: list[Word], scope: Scope) -> bool:
    places = files or ([] if scope.has_input or scope.stdin else [Word(".")])
    scope.tracker.searched += places
    picked = [word.text for word in found.given("searched") if not word.text.startswith("!")]
    picked += [f"*.{word.text}" for word in found.given("file_type")]
    sought = "|".join(word.text for word in found.given("pattern"))
    return "quiet" not in found.effects and search_finds_secrets(sought, picked or [word.text for word in places])


def _prints_secrets(found: Arguments, words: Sequence[Word]) -> bool:
    """Whether its subcommands, its options or the names that it is asked for show that it prints a secret."""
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
