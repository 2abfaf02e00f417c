import json

import pytest

from taskagent.teams.format.definition import BrokenContract, Member
from taskagent.teams.format.parse import parse
from taskagent.teams.format.replies import read_proposal, read_result

MEMBER = Member(
    role="Counts.",
    output={"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}},
    check="${{ conclusions.total > 0 }}",
)


def reply(**changes):
    return json.dumps({"conclusions": {"total": 3}, "evidence": {"summary": "Counted."}, "confidence": 1} | changes)


@pytest.mark.parametrize("form", ["%s", "```json\n%s\n```", "Here is {it}:\r\n```\r\n%s\r\n```\nDone.", "So: %s."])
def test_words_and_fences_around_a_result_are_ignored(form):
    assert read_result(form % reply(), MEMBER).conclusions == {"total": 3}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("It is three.", "must be one JSON object"),
        (reply() + reply(), "it has several"),
        (reply()[:-1], "not valid JSON"),
        (reply(conclusions={"total": "3"}), "“conclusions.total” must be a number"),
        (reply(conclusions={"total": 0}), "The check does not hold"),
        (reply(conclusions={"total": float("nan")}), "must be finite"),
        (reply(conclusions={"total": 2**70}), "64 bits"),
        (reply(conclusions={"total": 1, "\0": 1}), "NUL"),
        (reply(confidence=90), "confidence: Input should be less than or equal to 1"),
        (reply(reasoning="First I…"), "reasoning: there is no such field"),
        (reply(evidence={"summary": "x" * 1001}), "evidence.summary"),
        (reply(claims=[{"subject": "total", "value": 3}]), r"claims\[0\].source: this field is required"),
        (reply(conclusions="x" * 100_000), "at most 100,000"),
        ('{"conclusions": ' + "[" * 30 + "]" * 30 + "}", "at most 20 deep"),
        ('{"conclusions": ' + "[" * 50_000, "not valid JSON"),
    ],
    ids=range(15),
)
def test_a_broken_contract_says_why(text, reason):
    with pytest.raises(BrokenContract, match=reason):
        read_result(text, MEMBER)


def test_a_schema_that_refers_to_itself_for_ever_is_a_reason_and_not_a_crash():
    with pytest.raises(BrokenContract, match="leads nowhere"):
        read_result(reply(), Member(role="Loops.", output={"$ref": "#"}))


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
        ([{"inputs": {}}], "inputs.shop” is required"),
        ([{"inputs": {"shop": 1}}], "inputs.shop” must be text"),
        ([{"tools": ["shell"]}], "tools: there is no such field"),
    ],
)
def test_a_plan_with_a_problem_is_sent_back(changes, reason):
    with pytest.raises(BrokenContract, match=reason):
        read_proposal(plan(*changes), TEAM)
