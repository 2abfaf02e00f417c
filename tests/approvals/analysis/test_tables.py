"""Catches mistakes in the tables of programs, which are otherwise only read when a command needs them."""

import re
from collections import Counter

import pytest
import yaml

from approvals.analysis import Flag, Kind
from approvals.analysis.shell.programs import TAKES_THE_REST, program_tables, programs
from approvals.analysis.shell.roles import LANGUAGES, ROLES
from approvals.analysis.tables import FOLDER, LOADER, table

KNOWN_ROLES = {*ROLES, *LANGUAGES, *TAKES_THE_REST, "exec", "placeholder", *table("values"), *table("clients")}


def family(name, program):
    yield name, program
    for word, subcommand in program.subcommands.items():
        yield from family(f"{name} {word}", subcommand)


def mappings(node):
    if isinstance(node, yaml.MappingNode):
        yield node
        for _, value in node.value:
            yield from mappings(value)


def test_every_entry_is_well_formed():
    for name, program in (member for entry in programs().items() for member in family(*entry)):
        options = program.known_options.values()
        assert {*program.roles, program.needs, *(option.role for option in options)} - {""} <= KNOWN_ROLES, name
        assert {option.effect for option in options} - {""} <= {*Kind, *Flag, "narrow", "quiet"}, name
        assert {program.kind, program.otherwise} <= set(Kind), name
        assert program.flag_set <= set(Flag), name
        assert program.style in ("letters", "words", "ordered", "bundled", "caseless"), name
        assert program.sweeps in ("", *table("sweeping")), name
        assert program.target in ("all", "last"), name


def test_no_program_is_described_twice():
    names = Counter(name for entries in program_tables() for key in entries for name in key.split())
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.yaml")), ids=lambda path: path.name)
def test_no_key_hides_another(path):
    for mapping in mappings(yaml.compose(path.read_text(encoding="utf-8"), LOADER)):
        names = Counter(name for key, _ in mapping.value for name in key.value.split())
        assert [name for name, count in names.items() if count > 1] == []


def test_every_shape_of_value_names_a_kind_and_compiles():
    for shapes in table("values").values():
        assert set(shapes) <= set(Kind)
        assert all(re.compile(shape, re.VERBOSE) for shape in shapes.values())
