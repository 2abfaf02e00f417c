"""Matches the arguments of a command to its program's table: subcommands, options, values and operands."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from approvals.analysis.facts import Flag
from approvals.analysis.shell.programs import INERT_ROLES, Option, Program
from approvals.analysis.shell.words import Word

TAKES_THE_REST = {"command", "environment", "script", "shell", "each"}
GIVEN_ONCE = {"pattern", "sed", "awk", "jq"}  # the first operand, unless an option such as -e gave it
AFTER_A_NAME = {"named_text": "text", "named_file": "file"}  # options with two values, as in `jq --arg name value`
SWITCHED_ON = {"true", "client", "server"}  # as in --dry-run=client
OPTION_NAME = re.compile(r"-[\w.@#:+-]*")
NUMBER = re.compile(r"-\d+")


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


def read_arguments(name: str, program: Program, words: Sequence[Word]) -> Arguments:
    reader = Reader(Arguments(program, name), deque(_unbundled(program, words)), any(word.dynamic for word in words))
    return reader.read()


@dataclass
class Reader:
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
                self._refuse_dynamic(word)
            if self._descend(word, doubtful):
                continue
            if word.text == "--" and not self.options_ended and self.program.style != "words":
                self.options_ended, self.maybe_ended = not doubtful, doubtful
            elif word.text.startswith("-") and word.text != "-" and not self.options_ended:
                self._option(word, doubtful)
            else:
                self._operand(word)
        self._give_roles()
        if self._copies_to_stdout():
            self.found.effects.add("read")
        return self.found

    def _may_be_an_option(self, word: Word) -> bool:
        """Whether it may turn into one that matters. Where options are whole words, a glob must match all of one."""
        if not (word.wild or word.globbed) or self.program.ignores_arguments:
            return False
        if word.wild or self.program.style != "words" or not self.program.has_inert_operands:
            return True
        return any(
            option.matters and fnmatchcase(name, word.text) for name, option in self.program.known_options.items()
        )

    def _copies_to_stdout(self) -> bool:
        """With more than two operands, the dash may be the value of an unlisted option."""
        destinations = [word.text for word in self.found.given("destination")]
        return destinations == ["-"] and not any(word.splits for word in self.loose)

    def _descend(self, word: Word, doubtful: bool) -> bool:
        if not self.program.commands or self.loose or self.options_ended or word.dynamic:
            return False
        subcommand = self.program.subcommand(word.text)
        if subcommand:
            self.found.effects |= self.program.flag_set
            self.found.effects.discard("read")
            self.found.program, self.found.name = subcommand, f"{self.found.name} {word.text}"
            if doubtful:
                self._refuse("")
        return bool(subcommand)

    def _operand(self, word: Word) -> None:
        role = self.program.role(len(self.loose))
        if self.program.commands and not self.program.operands and not self.loose:
            self._refuse(word.text)
        if role in TAKES_THE_REST:
            self.found.values.append((role, (word, *self.words)))
            self.words.clear()
        else:
            self.loose.append(word)
            self.options_ended |= self.program.style == "ordered"

    def _give_roles(self) -> None:
        first = self.program.roles[0]
        skipped = first in GIVEN_ONCE and self.found.gives(first)
        for position, word in enumerate(self.loose, skipped):
            self.found.operands.append((self.program.role(position), word))
            later = set(self.program.roles[position:])
            if word.splits and len(later) > 1 and not later <= INERT_ROLES:
                self._refuse_dynamic(word)

    def _option(self, word: Word, doubtful: bool) -> None:
        if word.text.startswith("--") or self.program.style == "words":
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
                self._suspect(Word(f"-{rest}"))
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
            self._refuse(name)
        elif option.effect:
            self.found.effects.add(option.effect)
        if option.effect == "unknown":
            self._refuse(name)
        if option.role == "exec":
            self.found.values.append((option.role, (*filter(None, [value]), *self._until_terminator())))
        elif option.role in AFTER_A_NAME and len(self.words) > 1:
            self._value("text", self._next_value())
            self._value(AFTER_A_NAME[option.role], self._next_value())
        elif option.role and (value or (self.words and not option.attached)):
            self._value(option.role, value or self._next_value())

    def _unlisted(self, name: str) -> None:
        """Many programs accept the start of a long option for the whole of it."""
        if self.program.ignores_arguments:
            return
        known = self.program.known_options.items()
        abbreviates = len(name) > 2 and any(full.startswith(name) and option.matters for full, option in known)
        if abbreviates or not self.program.takes_any_option or not OPTION_NAME.fullmatch(name):
            self._refuse(name)

    def _next_value(self) -> Word:
        word = self.words.popleft()
        if word.text.startswith("-") and (self.may_shift or self.program.takes_any_option):
            self._suspect(word)
        return word

    def _suspect(self, word: Word) -> None:
        """Refuses a value that would matter if it turned out to be an option."""
        name = word.text.partition("=")[0]
        is_long = name.startswith("--") or self.program.style == "words"
        starts = (name,) if is_long else tuple(f"-{letter}" for letter in name[1:] if letter != "-")
        if any(full.startswith(starts) and option.matters for full, option in self.program.known_options.items()):
            self._refuse(name)

    def _value(self, role: str, word: Word) -> None:
        self.found.values.append((role, (word,)))
        shifts = not self.program.ignores_arguments and not self.program.has_inert_operands
        if word.splits and (shifts or self._may_be_an_option(word)):
            self._refuse_dynamic(word)

    def _until_terminator(self) -> tuple[Word, ...]:
        """The command of `find -exec`, which ends at `;` or at `{} +`."""
        taken: list[Word] = []
        while self.words:
            word = self.words.popleft()
            if word.text == ";" or (word.text == "+" and taken and taken[-1].text == "{}"):
                break
            if word.wild or (word.dynamic and ";" in word.text):  # it could end the command early
                self._refuse_dynamic(word)
            taken.append(word)
        return tuple(taken)

    def _refuse(self, argument: str) -> None:
        self.found.unrecognised.append(f"{self.found.name} {argument}".strip())

    def _refuse_dynamic(self, word: Word) -> None:
        self.found.effects.add(Flag.DYNAMIC)
        self._refuse(word.text)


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
