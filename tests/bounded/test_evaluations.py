"""Each user of an expression or a schema, with one that would run for minutes or fill the memory."""

import json
from datetime import UTC, datetime

import pytest
from django.core.exceptions import ValidationError
from django.db import connection

from approvals.analysis import Call
from approvals.arguments import conform
from approvals.conditions import holds
from approvals.models import Rule
from approvals.rules.editing import save_rule
from approvals.rules.shipped import shipped_rules
from bounded import expressions, process, schemas
from bounded.expressions import Variables, compiled
from memory.skills.errors import ExpressionError
from memory.skills.expressions import Scope
from memory.skills.parse import parse
from memory.skills.run import Done, next_move
from taskagent.tasks.acceptance import judge
from taskagent.tasks.verbs.outside import present_call
from taskagent.teams.format.schemas import misfit

ROWS = [{"id": number, "total": number % 500} for number in range(15_000)]
EMAIL = r"^([a-zA-Z0-9]+[._-]?)+@[a-z0-9.-]+\.[a-z]{2,}$"
SKILL = """
name: count-orders
description: Counts the orders.
steps:
  - {id: orders, tool: find, why: Find the orders.}
result: ${{ size(orders.result.filter(row, row.total >= 0)) }}
"""


@pytest.fixture
def impatient(monkeypatch):
    """Only for what cannot finish in time on any machine."""
    monkeypatch.setattr(process, "SECONDS", 0.02)


@pytest.fixture
def no_child(monkeypatch):
    for module in (expressions, schemas):
        monkeypatch.setattr(module, "run", lambda *args, **options: pytest.fail("It needed a child process."))


def one_field(keywords, **more):
    return {"type": "object", "properties": {"to": keywords}, **more}


def levels(level):
    """Forty definitions, each of which names the next twice."""
    return {f"l{at}": level({"$ref": f"#/$defs/l{at + 1}"}) for at in range(40)} | {"l40": {"type": "integer"}}


def test_a_slow_rule_asks_and_is_evaluated_once_outside_the_lock(rules, robot, impatient, monkeypatch):
    condition = f'requester == "{robot.name}" && size(args.rows.filter(row, row.total >= 0)) > 0'
    save_rule(Rule(name="Any rows", tool="load", condition=condition, effect="allow"))
    present_call(robot, "first", Call("look", {}))
    depths = []

    def run(*args, **options):
        depths.append(len(connection.atomic_blocks))
        return process.run(*args, **options)

    monkeypatch.setattr(expressions, "run", run)
    action = present_call(robot, "second", Call("load", {"rows": ROWS})).action
    assert action.status == "pending"
    assert action.revision.why == "The rule's condition could not be evaluated: it took more than 0.02 s."
    assert depths == [len(connection.atomic_blocks)]


def test_a_slow_skill_abstains_without_blame(impatient):
    move = next_move(parse(SKILL), {}, [Done("find", {}, ROWS, "")], datetime(2031, 3, 4, tzinfo=UTC))
    assert "could not be worked out: it took more than" in move.reason
    assert not move.is_fault


def test_a_check_that_swells_accepts_nothing(monkeypatch):
    monkeypatch.setattr(process, "SECONDS", 60)
    check = "size([result]" + ".map(text, text + text)" * 40 + ") > 0"
    assert judge(check, {"result": "Done."}) == "it could not be evaluated: it needed too much memory"


@pytest.mark.parametrize(
    ("source", "size"),
    [
        ("rows.filter(row, row > 0)", 1000),
        ("rows.all(a, rows.all(b, rows.all(c, a + b + c >= 0)))", 100),
        ("rows. // a comment\n map // another\n (row, rows)", 100),
        ("[text]" + ".map(a, a + a)" * 30, 0),
        ("sql_text(" * 30 + "text" + ")" * 30, 0),
        ("rows.join(" * 10 + "text" + ")" * 10, 10),
        ("text.matches('(a{100}){100}')", 0),
        (r"text.matches('(a\x7b100}')", 0),
        ("text.matches(text)", 0),
        ("size(rows)", 100_000),
    ],
)
def test_what_could_be_slow_is_never_evaluated_in_this_process(source, size):
    assert Variables({"rows": list(range(size)), "text": "'"}).may_be_slow(compiled(source))


def test_ordinary_conditions_and_schemas_need_no_child(no_child):
    facts = {"kind": "write", "kinds": ["write", "read"], "flags": ["forced"], "read_only": False, "paths": ["a"] * 5}
    variables = Variables({"facts": facts, "args": {"body": "Dear Ann, " * 500, "cc": ["ann@example.com"] * 3}})
    assert {holds(rule.get("condition", ""), variables) for rule in shipped_rules()} == {True, False}
    assert variables.evaluate(compiled("args.cc.all(one, one.endsWith('@example.com'))"))
    assert variables.evaluate(compiled(r"args.cc[0].matches('@example\\.com$')"))
    schema = one_field({"$ref": "#/$defs/Name"}, **{"$defs": {"Name": {"type": "string", "pattern": r"^\S+$"}}})
    assert conform({"to": "Ann"}, schema) == {"to": "Ann"}


def test_a_child_gives_the_same_values_and_errors():
    scope = Scope({"rows": ROWS[:300], "now": datetime(2031, 3, 4, tzinfo=UTC)})
    assert scope.render("${{ [sum(rows.map(row, row.total)), now] }}") == [44_850, "2031-03-04T00:00:00+00:00"]
    with pytest.raises(ExpressionError, match="there is no field 'price'"):
        scope.render("${{ rows.map(row, row.price) }}")


@pytest.mark.parametrize(
    "schema",
    [
        one_field({"$ref": "#/$defs/l0"}, **{"$defs": levels(lambda next: {"anyOf": [next, next]})}),
        one_field(
            {},
            **{
                "$ref": "#/$defs/l0",
                "$defs": levels(lambda next: {"default": {}, "properties": {"a": next, "b": next}}),
            },
        )
        | {"properties": {"more": {"$ref": "#/$defs/l0"}}},
        one_field({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": EMAIL}),
    ],
    ids=["alternatives", "defaults", "the library's own pattern"],
)
def test_a_slow_schema_fails_the_call(impatient, schema):
    with pytest.raises(ValidationError, match="could not be checked against the tool's schema: it took more than"):
        conform({"to": "a" * 60}, schema)


def test_a_team_has_the_same_patterns_and_bounds(monkeypatch):
    assert misfit({"to": "a" * 60}, one_field({"pattern": EMAIL}), "inputs").startswith("“inputs.to” must match")
    monkeypatch.setattr(process, "SECONDS", 0.02)
    schema = {"patternProperties": {EMAIL: {}}, "unevaluatedProperties": False}
    assert "could not be checked against its schema, as it took more" in misfit({"a" * 60: 1}, schema, "inputs")


def test_unique_items_are_compared_as_json():
    schema = one_field({"uniqueItems": True})
    assert conform({"to": [*ROWS[:3000], 1, True, [1], [True], {}, []]}, schema)
    with pytest.raises(ValidationError, match="must not have the same item twice"):
        conform({"to": [*ROWS[:3000], json.loads('{"total": 7.0, "id": 7}')]}, schema)
