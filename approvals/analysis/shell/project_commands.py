"""Whether a coding agent's command stays inside its project and can be taken back.

Each command of the script must be a read, a build, a formatter, one of the project's own checks, or have a form that
tables/project.yaml lists. Whatever it changes must be an ordinary file of the project, from every folder it may run in.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import takewhile

from approvals.analysis import names
from approvals.analysis.facts import NOTHING, Facts, Flag, Kind
from approvals.analysis.project import MOVES, PIECE, UNFORESEEABLE, Project
from approvals.analysis.shell.commands import arguments_of, program_facts
from approvals.analysis.shell.overwriting import empties_a_file, is_sink, old_versions, writes_nothing
from approvals.analysis.shell.programs import read_arguments, routine_programs
from approvals.analysis.shell.roles import role_facts
from approvals.analysis.shell.scope import assigned, exported
from approvals.analysis.shell.syntax import Script, parse
from approvals.analysis.shell.words import ASSIGNMENT, Command, Word
from approvals.analysis.tables import listed, pattern

POSSIBLE_KINDS = {Kind.READ, Kind.BUILD, Kind.UNKNOWN, Kind.WRITE}
MAX_FOLDERS = 8
# The caller looks up no link behind an inner `..`. zsh has `>! file`, and git has `:/` for the top of the repository.
UNCLEAR_PATH = re.compile(r"[^./]/+(?:\./+)*\.\.(?:/|$)|^[!:=]|^$")
LAST_BRACES = re.compile(r"([^{}]*/)?\{([\w.,-]+)\}([\w.-]*)")
ALL_OF_A_TYPE = re.compile(r"\*(?:\.\w+)*")
SPELLED_OUT = re.compile(r"[?\[]|\.\w+\*$")  # a wildcard that can stand in for one name, as in `site.ke?`


def with_project_flags(facts: Facts, source: str, project: Project) -> Facts:
    """The facts of a command, with `in_project` if it only builds there, or else `project_command` if it is routine."""
    if facts.read_only or not facts.kinds <= POSSIBLE_KINDS or facts.flags & {Flag.UNPARSED, Flag.TOO_LARGE}:
        return facts
    script = parse(source, 0)
    if facts.kind is Kind.BUILD and _builds_in(project, script.commands):
        return facts | Facts.of(flags=[Flag.IN_PROJECT])
    judge = _Judge(source, [project], old_versions(script.commands))
    if facts.flags - {Flag.RECURSIVE} or not judge.passes(script) or facts.unrecognised - judge.recognised:
        return facts
    kinds = frozenset(Kind.BUILD if kind is Kind.UNKNOWN else kind for kind in facts.kinds)
    return replace(facts, kinds=kinds, flags=facts.flags | {Flag.PROJECT_COMMAND}, unrecognised=frozenset())


def _builds_in(project: Project, commands: Sequence[Command]) -> bool:
    # Each word is placed from where the shell starts, which says little once the command has moved twice.
    moves = [command for command in commands if command.program in MOVES]
    is_placed = len(moves) <= 1 and all(map(_names_its_folder, moves)) and project.contains(".")
    return is_placed and all(_names_only_files_of(project, command) for command in commands)


def _names_only_files_of(project: Project, command: Command) -> bool:
    inputs = [each.target for each in command.redirects if not is_sink(each.target)]
    words = (*command.assignments, *command.words[1:], *inputs)
    return (not command.words or project.has_program(command.program)) and all(map(project.contains_word, words))


def _names_its_folder(move: Command) -> bool:
    """`cd` alone and `cd -` go to a folder that they do not name."""
    return move.program != "popd" and len(move.words) == 2 and not move.words[1].text.startswith(("-", "+"))


@dataclass
class _Judge:
    source: str
    places: list[Project]  # the project, from each folder that the command at hand may run in
    restorable: set[str]  # the names of files whose old versions it reads, and so could put back
    recognised: set[str] = field(default_factory=set)  # the scripts and variables that no table of programs has

    def __post_init__(self) -> None:
        self.pieces = set(PIECE.findall(self.source))

    def passes(self, script: Script) -> bool:
        if empties_a_file(script.commands):
            return False
        if script.moves_surely:
            return all(self._moves(one) if one.program == "cd" else self._command(one) for one in script.commands)
        # A `cd` may fail, be undone by the end of a subshell, or be repeated by a loop.
        moves = [one for one in script.commands if one.program == "cd"]
        others = (one for one in script.commands if one.program != "cd")
        return all(map(self._may_move, moves)) and all(map(self._command, others))

    def _moves(self, move: Command) -> bool:
        is_plain = _names_its_folder(move) and not move.assignments and all(map(writes_nothing, move.redirects))
        return is_plain and self._enters(move.words[1])

    def _may_move(self, move: Command) -> bool:
        before = self.places
        if not self._moves(move) or ".." in move.words[1].text.split("/"):
            return False
        self.places = list({place.start: place for place in (*before, *self.places)}.values())
        return len(self.places) <= MAX_FOLDERS

    def _enters(self, folder: Word) -> bool:
        if folder.dynamic or not self._is_inside(folder):
            return False
        self.places = [place.moved_to(real) for place in self.places for real in place.places(folder.text)]
        return len(self.places) <= MAX_FOLDERS

    def _command(self, command: Command) -> bool:
        written = [each.target for each in command.redirects if not writes_nothing(each)]
        if not all(map(self._may_change, written)):
            return False
        if not command.words:
            return all(assigned(word) == NOTHING for word in command.assignments)
        return self._runs(command.words, command.assignments)

    def _runs(self, words: Sequence[Word], settings: Sequence[Word]) -> bool:
        facts = program_facts(words)
        settings = [word for word in settings if exported(word) != NOTHING]
        if facts.read_only:
            return not settings and facts.programs.isdisjoint(listed("project", "shell_settings"))
        if words[0].dynamic or not all(one.contains(".") and one.has_program(words[0].text) for one in self.places):
            return False
        if facts.kind is Kind.BUILD or _only_formats(words, facts):
            is_known = all(map(self._names_only_own_files, words[1:]))
        elif "/" in words[0].text and not arguments_of(words):
            is_known = self._is_own_check(words[0]) and all(map(self._is_plain_argument, words[1:]))
        else:
            return self._has_routine_form(words, settings, facts)
        self.recognised |= facts.unrecognised
        return is_known and all(map(self._is_build_setting, settings))

    def _has_routine_form(self, words: Sequence[Word], settings: Sequence[Word], facts: Facts) -> bool:
        folder, _, name = words[0].text.rpartition("/")
        if name not in routine_programs():
            return False
        found = read_arguments(name, routine_programs()[name], words[1:])
        needs = found.program.needs
        if found.unrecognised or (not found.gives(needs) if needs else found.program.commands):
            return False
        self.recognised |= facts.unrecognised
        if needs in ("command", "environment"):
            inner = next(given for role, given in found.values if role == needs)
            more = list(takewhile(lambda word: needs == "environment" and ASSIGNMENT.match(word.text), inner))
            is_plain = not any(word.dynamic for word in words[: -len(inner)])
            rest = inner[len(more) :]
            if not rest or (name in listed("project", "package_runners") and _changes_files(rest[0].text)):
                return False
            return is_plain and self._runs(rest, [*settings, *more])
        if needs in ("task", "script_file"):
            is_set_up = all(map(self._is_build_setting, settings))
        else:  # a file of the project's may have the name of any program
            is_set_up = not settings and (not folder or folder in listed("shell", "system_folders"))
        own = replace(self)  # so that an option such as -C moves only this command
        arguments = [*((role, given[0]) for role, given in found.values), *found.operands]
        if name in ("cp", "mv") and self._spills_into_top([word for _, word in arguments]):
            return False
        moved_first = sorted(arguments, key=lambda argument: argument[0] != "folder")
        return is_set_up and all(own.fits(role, word) for role, word in moved_first)

    def _spills_into_top(self, paths: Sequence[Word]) -> bool:
        """Whether files that it does not name may land at the top of the project, where most controlling ones are."""
        others = [path for path in paths if not any(one.folder in one.places(path.text) for one in self.places)]
        return len(others) < len(paths) and any(path.dynamic or path.text.endswith("/") for path in others)

    def fits(self, role: str, word: Word) -> bool:
        match role:
            case "text":
                return not word.splits
            case "folder":
                return self._enters(word)
            case "path":
                return self._is_inside(word)
            case "output":
                return self._may_change(word)
            case "redirected":
                return is_sink(word) or self._may_change(word)
            case "copied":  # `cp -r folder/. here` brings that folder's hidden files along
                return self._may_change(word) and not word.text.rstrip("/").endswith("/.")
            case "created":
                return self._may_create(word)
            case "sed":
                return role_facts(role, word, "sed") == NOTHING and not pattern("project", "emptying_sed").search(
                    word.text
                )
            case "task":
                return not word.dynamic and _names_a_check(word.text)
            case "script_file":
                return self._is_own_check(word)
            case "argument":
                return self._is_plain_argument(word)
            case "mode" | "suffix" | "branch" | "new_branch":
                return bool(pattern("project", role.removeprefix("new_")).fullmatch(word.text))
        return False

    def _is_inside(self, path: Word) -> bool:
        """Whether it is an ordinary path of the project, written so plainly that its links were looked up."""
        text = path.text
        if UNCLEAR_PATH.search(text) or (path.dynamic and UNFORESEEABLE.search(text)):
            return False
        is_plain = text in self.pieces or f'"{text}"' in self.source or f"'{text}'" in self.source
        return is_plain and all(place.contains(text) for place in self.places)

    def _may_change(self, path: Word) -> bool:
        if not self._is_inside(path) or posixpath.basename(path.text) in self.restorable:
            return False
        return not (path.dynamic and any(_may_match_controls(one, path) for one in self.places))

    def _may_create(self, path: Word) -> bool:
        if not (path.dynamic and (braces := LAST_BRACES.fullmatch(path.text))) or ".." in path.text:
            return self._may_change(path)
        folder, choices, end = braces.groups("")
        first = Word(path.text.partition(",")[0])  # the piece under which the folder's links are given
        paths = [folder + choice + end for choice in choices.split(",")]
        is_foreseen = not UNFORESEEABLE.search(folder) and not any(one.startswith("-") for one in paths)
        return is_foreseen and self._is_inside(first) and all(all(map(one.contains, paths)) for one in self.places)

    def _names_only_own_files(self, word: Word) -> bool:
        return all(place.contains_word(word) for place in self.places)

    def _is_own_check(self, file: Word) -> bool:
        """Whether it is a script of the project's that its name or its folder shows to build, test or format."""
        if file.dynamic or not self._is_inside(file):
            return False
        stem = posixpath.splitext(posixpath.basename(file.text))[0]
        within = (posixpath.relpath(real, one.folder) for one in self.places for real in one.places(file.text))
        is_test = all(map(pattern("project", "test_files").fullmatch, within))
        return (is_test and _sounds_harmless(stem)) or _names_a_check(re.sub(r"^run[-_]?", "", stem))

    def _is_plain_argument(self, word: Word) -> bool:
        """A script's options are not known, so one that names a change, such as --push, is taken at its word."""
        return self._names_only_own_files(word) and ("/" in word.text or _sounds_harmless(word.text))

    def _is_build_setting(self, setting: Word) -> bool:
        name = setting.text.partition("=")[0]
        self.recognised.add(name)
        is_switch = pattern("project", "switches").fullmatch(setting.text)
        is_harmless = pattern("project", "build_settings").fullmatch(setting.text) or (
            is_switch and not pattern("project", "steering_variables").fullmatch(name)
        )
        return bool(is_harmless) and _sounds_harmless(setting.text) and self._names_only_own_files(setting)


def _changes_files(name: str) -> bool:
    return name in routine_programs() and not routine_programs()[name].needs


def _may_match_controls(project: Project, glob: Word) -> bool:
    """Below the top of the project, where controlling files are rare, `*` and `*.md` are taken to mean other files."""
    for place in project.places(glob.text):
        folder, name = posixpath.split(place)
        if folder.replace("/**", "") != project.folder and ALL_OF_A_TYPE.fullmatch(name):
            continue
        if SPELLED_OUT.search(name) or any(fnmatchcase(one, name) for one in listed("project", "usual_guarded_files")):
            return True
    return False


def _only_formats(words: Sequence[Word], facts: Facts) -> bool:
    found = arguments_of(words)
    is_understood = facts.unrecognised <= {words[0].text}  # it may be the project's own copy, as in .venv/bin/black
    return bool(found and is_understood and pattern("project", "formatters").fullmatch(found.name))


def _names_a_check(name: str) -> bool:
    if len(name) > names.LONGEST_NAME:
        return False
    is_named = pattern("shell", "build_targets").fullmatch(name) or pattern("project", "formatting_tasks").fullmatch(
        name
    )
    return bool(is_named) and _sounds_harmless(name)


def _sounds_harmless(text: str) -> bool:
    """Whether none of its words names a change, or something live such as a database."""
    words = set(names.words(text)) - listed("shell", "target_nouns") - listed("project", "harmless_words")
    wary = listed("shell", "live_targets") | listed("project", "wary_words")
    return words.isdisjoint(wary) and not any(map(names.change_named, words))
