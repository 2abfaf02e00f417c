from datetime import UTC, datetime

import pytest

from memory.skills.parse import parse
from memory.skills.run import Abstain, Call, Done, Finished, next_move

NOW = datetime(2031, 3, 4, 9, tzinfo=UTC)
TESS = {"customer": "Tess"}
FOUND = Done("find", {}, [{"total": 10}, {"total": 2.5}], "")


def test_values_come_from_the_goal_defaults_and_earlier_results(source):
    skill, query = parse(source), "SELECT * FROM orders WHERE customer = 'Tess'"
    assert next_move(skill, TESS, [], NOW) == Call(
        "orders", "find", {"query": query, "limit": 1}, "Find the orders.", {"query"}, skill="refund", part="refund"
    )
    assert next_move(skill, TESS, [FOUND], NOW).args == {"amount": 12.5, "note": "By card on 2031-03-04"}


def test_the_result_tells_what_ran_after_an_edit(source):
    done = [FOUND, Done("pay", {"amount": 1000}, None, "")]
    assert next_move(parse(source), TESS, done, NOW) == Finished("Refunded 1,000.00.")


def test_what_the_goal_stated_is_fixed_through_a_kept_value(source):
    assert next_move(parse(source), TESS, [FOUND], NOW).fixed == set()
    assert next_move(parse(source), TESS | {"method": "card"}, [FOUND], NOW).fixed == {"note"}


def test_what_tells_two_steps_of_a_tool_apart_is_fixed(source):
    assert "limit" in next_move(parse(source.replace("tool: pay", "tool: find")), TESS, [], NOW).fixed


def test_a_parameter_is_never_read_as_an_expression(source):
    assert next_move(parse(source), {"customer": "${{ today }}"}, [], NOW).args["query"].endswith("'${{ today }}'")


@pytest.mark.parametrize(
    ("parameters", "done", "reason"),
    [
        (TESS, [Done("find", {}, None, "Rejected: not now.")], "“orders” did not succeed: Rejected: not now."),
        (TESS, [Done("find", {}, [{"sum": 1}], "")], "there is no field 'total'"),
        (TESS, [Done("find", {}, None, "")], "has no value"),
        (TESS, [Done("pay", {}, [], "")], "not this skill's"),
        (TESS, [FOUND] * 3, "not this skill's"),
        ({}, [], "customer is not a valid text"),
    ],
)
def test_it_abstains_on_anything_unexpected(source, parameters, done, reason):
    move = next_move(parse(source), parameters, done, NOW)
    assert isinstance(move, Abstain)
    assert reason in move.reason
