import re

import pytest
from django.core.exceptions import ValidationError

from memory.library.store import save_compiled, save_skill
from memory.models import Skill
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.models import Agent
from taskagent.tasks.verbs.review import review
from taskagent.teams.budgets import by_role
from taskagent.tools.models import Connection
from tests.driving import approve, kinds, pending
from tests.teamwork import result, run_team

COUNTED = {"output": {"type": "object", "required": ["count"]}, "check": "${{ conclusions.count > 0 }}"}
SKILL = """
name: counter
description: Reads a file.
inputs: [source]
steps:
  - {id: look, tool: read_file, why: To count it., args: {path: "${{ source }}"}}
result: "${{ {'conclusions': {'count': COUNT}, 'evidence': {'summary': 'Read.', 'steps': ['look']}, 'confidence': 1} }}"
"""
BY_SKILL = {"skill": "counter", "tools": ["read_file"], "inputs": {"source": "workspace/a.txt"}, **COUNTED}
LIST = [("list_files", {})]


def errors(parent):
    return [step.action.error for step in parent.children.get().steps.with_actions()]


def test_a_broken_output_goes_back_with_the_reason(launch, cast):
    cast.play(worker=["All done!", result({}), result({"count": 0}), result({"count": 2}, [7]), result({"count": 2})])
    parent = launch({"worker": {"retries": 4, **COUNTED}})
    reasons = ["one JSON object", "count” is required", "check does not hold", "step 7, which was never made"]
    assert all(reason in prompt for reason, prompt in zip(reasons, cast.prompts("worker")[1:], strict=True))
    assert parent.subtasks.get().result["conclusions"] == {"count": 2}


def test_past_its_retries_a_member_fails(launch, cast):
    cast.play(worker=["no"] * 5)
    parent = launch({"worker": {}}, shape="pipeline")
    assert (parent.children.get().status, len(cast.requests["worker"])) == ("failed", 2)


def test_a_skill_with_no_trigger_is_a_member_and_cites_its_journal(launch, sources):
    save_skill(SKILL.replace("COUNT", "1"))
    parent = launch({"worker": BY_SKILL})
    evidence, child = parent.subtasks.get().result["evidence"], parent.children.get()
    assert (parent.status, parent.model_calls, child.driver) == ("succeeded", 0, "skill")
    assert evidence["events"] == [child.events.get(kind="succeeded").seq]


def test_a_learned_member_asks_earns_trust_and_loses_it_with_the_teams_result(allowed, ledger, launch, operator):
    step = "tool: ledger__pay, why: It is due., args: {payee: '${{ source }}', amount: 1}}"
    save_compiled(re.sub("tool: .*", step, SKILL.replace("COUNT", "1")), key="k", support=9)
    parent = launch({"worker": BY_SKILL | {"tools": ["ledger__pay"]}})
    [waiting] = pending(child := parent.children.get())
    assert "skill counter is on probation" in waiting.action.revision.why
    approve(waiting, operator)
    assert run_team(parent).status == "succeeded"
    learn(child.pk)
    assert Skill.objects.get().trust.task_ids == [child.pk]
    review(parent, operator, accepted=False)
    assert Skill.objects.get().trust.task_ids == []


def test_a_skill_that_breaks_its_contract_hands_over_to_a_model(launch, sources, cast):
    save_skill(SKILL.replace("COUNT", "0"))
    cast.play(worker=[result({"count": 3}, [1])])
    parent = launch({"worker": BY_SKILL})
    assert (parent.status, "handed_over" in kinds(parent.children.get())) == ("succeeded", True)


def test_with_no_model_such_a_skill_fails(launch, sources):
    save_skill(SKILL.replace("COUNT", "0"))
    [question] = pending(launch({"worker": BY_SKILL}))
    assert "breaks the contract" in question.action.revision.args["question"]


def test_a_skill_does_not_take_a_constraint_that_it_cannot_heed(launch, sources, cast):
    save_skill(SKILL.replace("COUNT", "1"))
    cast.play(worker=[result({"count": 3})])
    launch({"worker": BY_SKILL}, {"constraints": ["Count in French"]})
    assert "Count in French" in cast.prompts("worker")[0]


def test_a_member_has_only_what_both_its_contract_and_its_agent_allow(launch, cast, sources):
    agent = Agent.objects.create(name="narrow", tools=["read_file", "zip"], paths=["a.txt", "b.txt"])
    reads = [("read_file", {"path": f"workspace/{name}.txt"}) for name in "abc"]
    cast.play(worker=[[*reads, *LIST, ("zip", {})]])
    parent = launch({"worker": {"tools": ["*_file*"], "paths": ["b.txt", "c.txt"]}}, {"agent": agent})
    expected = ["outside the paths", "", "outside the paths", "no tool named list_files", "no tool named zip"]
    for words, error in zip(expected, errors(parent), strict=True):
        assert words in error if words else not error


def test_a_member_reaches_only_connections_that_both_its_contract_and_its_agent_name(launch, cast):
    for name in ("agents", "both", "contracts"):
        Connection.objects.create(name=name, kind="http", options={"url": f"https://{name}.example.com"})
    agent = Agent.objects.create(name="narrow", connections=["agents", "both"])
    launch({"worker": {"tools": ["http_fetch"], "connections": ["both", "contracts"]}}, {"agent": agent})
    offered = str(cast.requests["worker"][0]["tools"])
    assert [name for name in ("agents", "both", "contracts") if f"{name}.example.com" in offered] == ["both"]


def test_a_member_that_may_only_read_cannot_write(launch, cast, settings):
    cast.play(worker=[[("write_file", {"path": "workspace/new.txt", "content": "x"})]])
    parent = launch({"worker": {"tools": ["*"], "read_only": True}})
    assert "may only read" in errors(parent)[0]
    assert not (settings.WORKSPACE / "new.txt").exists()


def test_an_edit_cannot_take_a_call_outside_the_contract(launch, cast, sources, operator):
    cast.play(worker=[[("delete_file", {"path": "workspace/a.txt"})]])
    [step] = pending(launch({"worker": {"tools": ["delete_file"], "paths": ["a.txt"]}}).children.get())
    with pytest.raises(ValidationError, match="outside the paths"):
        approve(step, operator, path="workspace/b.txt")


def test_usage_rolls_up_and_is_kept_by_role_and_tier(launch, cast):
    cast.play(lead=['{"subtasks": [{"id": "a", "member": "worker", "goal": "Go"}]}'], worker=[LIST])
    parent = launch({"worker": {"tools": ["list_files"]}}, lead={"plan": "model"})
    assert (parent.model_calls, parent.input_tokens, parent.step_count) == (3, 300, 1)
    tokens = {role: usage.tokens for role, usage in by_role(parent).items()}
    assert tokens == {("lead", "strong"): 110, ("worker", "cheap"): 220}

    parent.step_count = 0  # as if read before the member rolled up
    assert by_role(parent)["lead", "strong"].step_count == 0


def test_an_agent_on_the_cheap_tier_has_no_member_on_the_strong_one(launch, cast):
    parent = launch({"worker": {"tier": "strong"}}, {"agent": Agent.objects.create(name="frugal", tier="cheap")})
    assert list(by_role(parent)) == [("lead", "cheap"), ("worker", "cheap")]


def test_members_never_outspend_the_parent_and_only_the_parent_asks_for_more(launch, cast, operator):
    cast.play(one=[LIST * 2, LIST * 2, LIST * 2], two=[LIST * 3] * 2)
    parent = launch({name: {"tools": ["list_files"]} for name in ("one", "two")}, {"max_steps": 4})
    [question] = pending(parent)
    assert question.purpose == "budget"
    assert sum(child.step_count for child in parent.children.all()) <= 4
    assert not any(map(pending, parent.children.all()))
    approve(question, operator, answer="Continue")
    assert run_team(parent).status == "succeeded"


def test_a_member_that_reaches_its_own_limit_fails(launch, cast):
    cast.play(worker=[LIST, LIST])
    parent = launch({"worker": {"tools": ["list_files"], "budget": {"max_steps": 1}}}, shape="pipeline")
    assert parent.subtasks.get().error == "It has reached its contract’s budget of 1 steps."
