"""Loads the tables of programs. docs/architecture.md describes their form."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any

from approvals.analysis.facts import Flag, Kind
from approvals.analysis.tables import FOLDER, listed, table

OPTION = re.compile(r"(?P<name>-[^=:?]+|-\?)(?:(?P<mark>[=?])(?P<role>\w*))?(?::(?P<effect>\w+))?")
# No value in one of these roles does worse than show a secret.
INERT_ROLES = {
    *("text", "path", "file", "pattern", "folder", "listed", "searched", "destination", "refspec"),
    *("ps_style", "unit_property", "file_type", "config_key", "template"),
}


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
        """No argument can change what kind of thing it does."""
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


def program_tables() -> list[dict[str, Any]]:
    return [table(f"programs/{path.stem}") for path in sorted((FOLDER / "programs").glob("*.yaml"))]


@cache
def programs() -> dict[str, Program]:
    return {
        name: program for entries in program_tables() for name, program in _programs(entries, "", "letters").items()
    }


@cache
def local_programs() -> frozenset[str]:
    """Those that talk to no other machine, unless their entry or an argument says so."""
    tables = (table(f"programs/{name}") for name in listed("shell", "local_tables"))
    return listed("shell", "local_programs").union(*(names.split() for entries in tables for names in entries))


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
