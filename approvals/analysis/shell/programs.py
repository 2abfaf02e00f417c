"""The tables of programs, and how a command's arguments are matched to them. docs/architecture.md gives their form."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any

from approvals.analysis.facts import Flag, Kind
from approvals.analysis.shell.words import Word
from approvals.analysis.tables import FOLDER, listed, table

OPTION = re.compile(r"(?P<name>-[^=:?]+|-\?)(?:(?P<mark>[=?])(?P<role>\w*))?(?::(?P<effect>\w+))?")
# No value in one of these roles does worse than show a secret.
INERT_ROLES = {
    *("text", "path", "file", "pattern", "folder", "listed", "searched", "destination", "refspec"),
    *("ps_style", "unit_property", "file_type", "config_key", "template", "mode", "suffix"),
}
TAKES_THE_REST = {"command", "environment", "script", "shell", "each"}
GIVEN_ONCE = {"pattern", "sed", "awk", "jq", "mode"}  # the first operand, unless an option such as -e gave it
MODE = re.compile(r"-[rwxXst]+(?:[,+=-][ugoarwxXst,+=-]*)?")  # as in `chmod -x a`
AFTER_A_NAME = {"named_text": "text", "named_file": "file"}  # options with two values, as in `jq --arg name value`
SWITCHED_ON = {"true", "client", "server"}  # as in --dry-run=client
OPTION_NAME = re.compile(r"-[\w.@#:+-]*")
NUMBER = re.compile(r"-\d+")


@dataclass(frozen=True)
class Option:
    role: str = ""  # of its value, if it takes one
    attached: bool = False  # the value is optional, and so is never the next word
    effect: str = ""  # a kind, a flag, "narrow" or "quiet"

    @property
    def matters(self) -> bool:
        return bool(self.role and self.role not in INERT_ROLES) or (self.effect in set(Kind))


@dataclass(frozen=True)
class Program:
    """A program or one of its subcommands. Its parts are worked out when first used, to keep loading quick."""

    does: str = ""
    options: str = ""
    everywhere: str = ""
    operands: str = ""
    needs: str = ""
    otherwise: str = "unknown"
    flags: str = ""
    style: str = "letters"
    target: str = "all"
    sweeps: str = ""
    groups: str = ""
    commands: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def kind(self) -> Kind:
        return Kind(self.does or ("unknown" if self.commands else "read"))

    @cached_property
    def flag_set(self) -> frozenset[Flag]:
        return frozenset(map(Flag, self.flags.split()))

    @cached_property
    def roles(self) -> tuple[str, ...]:
        return tuple(self.operands.split()) or ("text",)

    @cached_property
    def takes_any_option(self) -> bool:
        return "*" in f"{self.everywhere} {self.options}".split()

    @cached_property
    def known_options(self) -> dict[str, Option]:
        entries = (entry for entry in f"{self.everywhere} {self.options}".split() if entry != "*")
        return dict(pair for entry in entries for pair in _options(entry, self.style))

    @cached_property
    def has_inert_operands(self) -> bool:
        return not self.commands and INERT_ROLES.issuperset(self.roles)

    @cached_property
    def ignores_arguments(self) -> bool:
        """Whether it does the same kind of thing whatever its arguments are."""
        harmless = self.takes_any_option and not any(option.matters for option in self.known_options.values())
        return harmless and self.has_inert_operands

    @cached_property
    def subcommands(self) -> dict[str, "Program"]:
        return _programs(self.commands, self.everywhere, self.style)

    @cached_property
    def _globs(self) -> list[str]:
        return [name for name in self.subcommands if "*" in name]

    def subcommand(self, word: str) -> "Program | None":
        word = word.lower() if self.style == "caseless" else word
        if word in self.subcommands:
            return self.subcommands[word]
        globs = (name for name in self._globs if name.startswith("-") == word.startswith("-"))
        if name := next((name for name in globs if fnmatchcase(word, name)), None):
            return self.subcommands[name]
        is_group = not word.startswith("-") and any(fnmatchcase(word, group) for group in self.groups.split())
        return self if is_group else None

    def role(self, position: int) -> str:
        return self.roles[min(position, len(self.roles) - 1)]


@dataclass
class Arguments:
    program: Program
    name: str  # with its subcommands
    values: list[tuple[str, tuple[Word, ...]]] = field(default_factory=list)  # by role
    operands: list[tuple[str, Word]] = field(default_factory=list)
    effects: set[str] = field(default_factory=set)
    unrecognised: list[str] = field(default_factory=list)

    def gives(self, role: str) -> bool:
        return any(role == given for given, _ in (*self.values, *self.operands))

    def given(self, *roles: str) -> Iterator[Word]:
        yield from (words[0] for role, words in self.values if role in roles)
        yield from (word for role, word in self.operands if role in roles)


@dataclass
class _Reader:
    found: Arguments
    words: deque[Word]
    may_shift: bool  # some word may vanish or multiply, so that options and values change places
    loose: list[Word] = field(default_factory=list)
    options_ended: bool = False
    maybe_ended: bool = False  # by a `--` that may have been the value of an unlisted option
    after_unlisted: bool = False  # the previous word was an unlisted option, which may take this one as its value

    @property
    def program(self) -> Program:
        return self.found.program

    def read(self) -> Arguments:
        while self.words:
            word, doubtful, self.after_unlisted = self.words.popleft(), self.after_unlisted, False
            if not self.options_ended and self._may_be_an_option(word):
                self._unrecognised_dynamic(word)
            if self._enter_subcommand(word, doubtful):
                continue
            if word.text == "--" and not self.options_ended and self.program.style != "words":
                self.options_ended, self.maybe_ended = not doubtful, doubtful
            elif word.text.startswith("-") and word.text != "-" and not self.options_ended:
                self._option(word, doubtful)
            else:
                self._operand(word)
        self._assign_roles()
        if self._copies_to_stdout():
            self.found.effects.add("read")
        return self.found

    def _may_be_an_option(self, word: Word) -> bool:
        """Whether the shell may expand it into an option that matters. A glob must match the whole of a long one."""
        if not (word.may_be_option or word.globbed) or self.program.ignores_arguments:
            return False
        if word.may_be_option or self.program.style != "words" or not self.program.has_inert_operands:
            return True
        return any(
            option.matters and fnmatchcase(name, word.text) for name, option in self.program.known_options.items()
        )

    def _copies_to_stdout(self) -> bool:
        """Whether `-` is its only destination. Beside another, the dash may be the value of an unlisted option."""
        destinations = [word.text for word in self.found.given("destination")]
        return destinations == ["-"] and not any(word.splits for word in self.loose)

    def _enter_subcommand(self, word: Word, doubtful: bool) -> bool:
        if not self.program.commands or self.loose or self.options_ended or word.dynamic:
            return False
        subcommand = self.program.subcommand(word.text)
        if subcommand:
            self.found.effects |= self.program.flag_set
            self.found.effects.discard("read")
            self.found.program, self.found.name = subcommand, f"{self.found.name} {word.text}"
            if doubtful:
                self._unrecognised("")
        return bool(subcommand)

    def _operand(self, word: Word) -> None:
        role = self.program.role(len(self.loose))
        if self.program.commands and not self.program.operands and not self.loose:
            self._unrecognised(word.text)
        if role in TAKES_THE_REST:
            self.found.values.append((role, (word, *self.words)))
            self.words.clear()
        else:
            self.loose.append(word)
            self.options_ended |= self.program.style == "ordered"

    def _assign_roles(self) -> None:
        first = self.program.roles[0]
        skipped = first in GIVEN_ONCE and self.found.gives(first)
        for position, word in enumerate(self.loose, skipped):
            self.found.operands.append((self.program.role(position), word))
            later = set(self.program.roles[position:])
            if word.splits and len(later) > 1 and not later <= INERT_ROLES:
                self._unrecognised_dynamic(word)

    def _option(self, word: Word, doubtful: bool) -> None:
        if self.program.roles[0] == "mode" and MODE.fullmatch(word.text):
            self._value("mode", word)
        elif word.text.startswith("--") or self.program.style == "words":
            name, equals, _ = word.text.partition("=")
            spelling = "-" + name.lstrip("-") if self.program.style == "words" else name
            self._apply(spelling, word.tail(len(name) + 1) if equals else None, doubtful)
        elif not (NUMBER.fullmatch(word.text) and self.program.has_inert_operands and not self._lookup(word.text[:2])):
            self._cluster(word, doubtful)

    def _cluster(self, word: Word, doubtful: bool) -> None:
        for end, letter in enumerate(word.text[1:], 2):
            option, rest = self._lookup(f"-{letter}"), word.text[end:]
            takes_rest = rest and ((option and option.role) or rest.startswith("="))
            if takes_rest and self.after_unlisted:  # these letters may be the value of an earlier one
                self._check_as_option(Word(f"-{rest}"))
            doubtful, self.after_unlisted = doubtful or self.after_unlisted, False
            self._apply(f"-{letter}", word.tail(end) if takes_rest else None, doubtful)
            if takes_rest:
                return

    def _lookup(self, name: str) -> Option | None:
        return self.program.known_options.get(name)

    def _apply(self, name: str, value: Word | None, doubtful: bool) -> None:
        option = self._lookup(name)
        if option is None:
            self._unlisted(name)
            self.after_unlisted = value is None
            return
        switched_off = value and not option.role and value.text not in SWITCHED_ON
        if option.effect == "read" and (doubtful or self.maybe_ended or switched_off):
            self._unrecognised(name)
        elif option.effect:
            self.found.effects.add(option.effect)
        if option.effect == "unknown":
            self._unrecognised(name)
        if option.role == "exec":
            self.found.values.append((option.role, (*filter(None, [value]), *self._until_terminator())))
        elif option.role in AFTER_A_NAME and len(self.words) > 1:
            self._value("text", self._next_value())
            self._value(AFTER_A_NAME[option.role], self._next_value())
        elif option.role == "suffix" and not value and self.words and not self.words[0].text:
            self.words.popleft()  # macOS has `sed -i ''` for no suffix, so the script is the word after that
        elif option.role and (value or (self.words and not option.attached)):
            self._value(option.role, value or self._next_value())

    def _unlisted(self, name: str) -> None:
        """Handles an option that the table lacks. It may be an abbreviation of a long one that matters."""
        if self.program.ignores_arguments:
            return
        known = self.program.known_options.items()
        abbreviates = len(name) > 2 and any(full.startswith(name) and option.matters for full, option in known)
        if abbreviates or not self.program.takes_any_option or not OPTION_NAME.fullmatch(name):
            self._unrecognised(name)

    def _next_value(self) -> Word:
        word = self.words.popleft()
        if word.text.startswith("-") and (self.may_shift or self.program.takes_any_option):
            self._check_as_option(word)
        return word

    def _check_as_option(self, word: Word) -> None:
        """Marks a value as unrecognised if it would matter as an option."""
        name = word.text.partition("=")[0]
        is_long = name.startswith("--") or self.program.style == "words"
        starts = (name,) if is_long else tuple(f"-{letter}" for letter in name[1:] if letter != "-")
        if any(full.startswith(starts) and option.matters for full, option in self.program.known_options.items()):
            self._unrecognised(name)

    def _value(self, role: str, word: Word) -> None:
        self.found.values.append((role, (word,)))
        shifts = not self.program.ignores_arguments and not self.program.has_inert_operands
        if word.splits and (shifts or self._may_be_an_option(word)):
            self._unrecognised_dynamic(word)

    def _until_terminator(self) -> tuple[Word, ...]:
        """The command of `find -exec`, which ends at `;` or at `{} +`."""
        taken: list[Word] = []
        while self.words:
            word = self.words.popleft()
            if word.text == ";" or (word.text == "+" and taken and taken[-1].text == "{}"):
                break
            if word.may_be_option or (word.dynamic and ";" in word.text):  # it could end the command early
                self._unrecognised_dynamic(word)
            taken.append(word)
        return tuple(taken)

    def _unrecognised(self, argument: str) -> None:
        self.found.unrecognised.append(f"{self.found.name} {argument}".strip())

    def _unrecognised_dynamic(self, word: Word) -> None:
        self.found.effects.add(Flag.DYNAMIC)
        self._unrecognised(word.text)


def program_tables() -> list[dict[str, Any]]:
    return [table(f"programs/{path.stem}") for path in sorted((FOLDER / "programs").glob("*.yaml"))]


@cache
def programs() -> dict[str, Program]:
    return {
        name: program for entries in program_tables() for name, program in _programs(entries, "", "letters").items()
    }


@cache
def local_programs() -> frozenset[str]:
    """The programs that talk to no other machine, unless their entry or an argument says so."""
    tables = (table(f"programs/{name}") for name in listed("shell", "local_tables"))
    return listed("shell", "local_programs").union(*(names.split() for entries in tables for names in entries))


@cache
def routine_programs() -> dict[str, Program]:
    """The narrower entries, which say in what forms a program stays inside a project and can be taken back."""
    return _programs(table("project")["programs"], "", "letters")


def read_arguments(name: str, program: Program, words: Sequence[Word]) -> Arguments:
    reader = _Reader(Arguments(program, name), deque(_unbundled(program, words)), any(word.dynamic for word in words))
    return reader.read()


def _programs(entries: Mapping[str, Any], inherited: str, style: str) -> dict[str, Program]:
    found: dict[str, Program] = {}
    for names, entry in entries.items():
        fields = {"does": entry, "options": "*"} if isinstance(entry, str) else entry
        everywhere = f"{inherited} {fields.get('everywhere', '')}"
        found |= dict.fromkeys(names.split(), Program(**{"style": style, **fields, "everywhere": everywhere}))
    return found


def _options(entry: str, style: str) -> Iterator[tuple[str, Option]]:
    parts = OPTION.fullmatch(entry)
    if not parts:
        raise ValueError(f"{entry!r} is not an option. Write -x, -x=role, -x?role or -x:effect.")
    name, role = parts["name"], (parts["role"] or "text") if parts["mark"] else ""
    option = Option(role, parts["mark"] == "?", parts["effect"] or "")
    is_cluster = style != "words" and not name.startswith("--")
    return ((each, option) for each in ([f"-{letter}" for letter in name[1:]] if is_cluster else [name]))


def _unbundled(program: Program, words: Sequence[Word]) -> Iterable[Word]:
    """Rewrites the old style of `tar tfv a.tar` as `tar -t -f a.tar -v`."""
    if program.style != "bundled" or not words or words[0].text.startswith("-"):
        yield from words
        return
    rest = iter(words[1:])
    for letter in words[0].text:
        yield Word(f"-{letter}")
        if program.known_options.get(f"-{letter}", Option()).role:
            yield next(rest, Word(""))
    yield from rest
