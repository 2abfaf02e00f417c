import json

import pytest

from taskagent.teams.plan.definition import Member
from taskagent.teams.plan.errors import BrokenContract
from taskagent.teams.plan.results import read_result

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
        (reply(conclusions={"total": "3"}), "conclusions.total: '3' is not of type 'number'"),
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
