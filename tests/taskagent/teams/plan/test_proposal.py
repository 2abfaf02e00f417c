import json

import pytest

from taskagent.teams.plan.errors import BrokenContract
from taskagent.teams.plan.parse import parse
from taskagent.teams.plan.proposal import read_proposal

TEAM = parse("""\
name: survey
description: Finds prices.
shape: orchestrator
lead: {plan: model, max_subtasks: 2}
members:
  finder:
    role: Finds.
    input_schema: {required: [shop], properties: {shop: {type: string}}}
""")


def plan(*changes):
    plain = {"id": "a", "member": "finder", "goal": "Look.", "inputs": {"shop": "north"}}
    return json.dumps({"subtasks": [plain | change for change in changes]})


def test_a_sound_plan_is_read():
    assert [one.needs for one in read_proposal(plan({}, {"id": "b", "needs": ["a"]}), TEAM)] == [[], ["a"]]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ([{"needs": ["b"]}, {"id": "b", "needs": ["a"]}], "cycle.*a → b → a"),
        ([{}, {}], "same id"),
        ([{}, {"id": "b"}, {"id": "c"}], "at most 2"),
        ([{"member": "boss"}], "no member boss"),
        ([{"needs": ["z"]}], "needs z"),
        ([{"inputs": {}}], "'shop' is a required property"),
        ([{"inputs": {"shop": 1}}], "inputs.shop: 1 is not of type"),
        ([{"tools": ["shell"]}], "tools: there is no such field"),
    ],
)
def test_a_plan_with_a_problem_is_sent_back(changes, reason):
    with pytest.raises(BrokenContract, match=reason):
        read_proposal(plan(*changes), TEAM)
