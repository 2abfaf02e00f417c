from taskagent.tasks.verbs.ask_agent import ask_agent
from tests.driving import answered, approve, pay, pending
from tests.teamwork import run_team


def test_a_member_answers_within_its_contract_and_the_team_pays(launch, cast, ledger, operator):
    cast.play(payer=[[pay("ann")], "From my inputs."])
    parent = launch({"payer": {"goal": "Pay", "tools": ["ledger__*"]}}, shape="pipeline")
    [step] = pending(member := parent.children.get())
    ask_agent(step, operator, "Why?")
    assert answered(member)[0].answer == "From my inputs."
    assert (member.status, member.attempt.objections) == ("waiting", [])
    approve(step, operator)
    assert (run_team(parent).status, parent.model_calls) == ("succeeded", 3)
    assert "From my inputs." in cast.prompts("payer")[-1]
