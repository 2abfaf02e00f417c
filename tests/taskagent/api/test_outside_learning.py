import pytest

from memory.models import Run
from taskagent.accounts.tokens import issue_token
from tests.taskagent.api.conftest import Caller


def recalled(caller, goal):
    return [(one["kind"], one["text"]) for one in caller.get("/recall", q=goal).json()["items"]]


def refund(bot, person, order, **edits):
    task = bot.open(goal=f"Refund order {order}")
    action = bot.present(tool="refund", args={"order": order, "method": "card"}, session="s")
    person.decide(action, args=action["args"] | edits if edits else None)
    bot.post(f"/actions/{action['id']}/claim")
    bot.post(f"/actions/{action['id']}/outcome", ok=True, result={"done": True})
    bot.post(f"/tasks/{task['id']}/finish", ok=True, result="Refunded.")
    person.post(f"/tasks/{task['id']}/review", accepted=True)
    person.post("/learn")


@pytest.mark.parametrize("is_owned", [True, False])
def test_corrections_come_back_to_the_agents_own_token(client, bot, person, robot, teammate, is_owned):
    agent = bot if is_owned else Caller(client, issue_token(robot))
    for order in ("A-1041", "B-2077", "C-3310"):
        refund(agent, person, order, method="voucher")
    person.decide(agent.present("rm ledger.csv", session="t"), "reject", comment="Archive the ledger, never delete it.")
    person.post("/learn")
    found = dict(recalled(agent, "Delete the old ledger"))
    assert "voucher" in found["preference"]
    assert "Archive the ledger" in found["lesson"]
    assert recalled(Caller(client, issue_token(teammate)), "Delete the old ledger") == []


def test_accepted_runs_become_a_skill_that_follows_the_owners_preference(bot, person):
    for order in ("A-1041", "B-2077", "C-3310", "D-4182"):
        refund(bot, person, order, method="voucher")
    move = bot.post("/skills/next", goal="Refund order E-5923").json()
    assert (move["status"], move["tool"], move["args"]) == ("call", "refund", {"order": "E-5923", "method": "voucher"})


def test_a_session_with_no_goal_is_not_compiled(bot, person):
    action = bot.present("ls", session="s", claim=True)
    bot.post(f"/actions/{action['id']}/outcome", ok=True)
    bot.post(f"/tasks/{action['task']}/finish", ok=True)
    assert person.post(f"/tasks/{action['task']}/review", accepted=True).json()["accepted"]
    person.post("/learn")
    assert not Run.objects.exists()
