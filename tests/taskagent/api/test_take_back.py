from approvals.models import Rule
from approvals.rules.editing import save_rule


def test_a_held_call_is_taken_back_and_its_caller_is_told(person, bot):
    save_rule(Rule(name="Held", tool="shell", hold_seconds=30))
    action = bot.present(key="k")
    path = f"/actions/{action['id']}"
    assert (action["hold_seconds"], action["held_until"]) == (30, None)
    assert person.decide(action)["held_until"]
    claim = bot.post(f"{path}/claim")
    assert (claim.status_code, claim["Retry-After"], bot.present(key="k", claim=True)["claimed"]) == (409, "1", False)
    assert bot.post(f"{path}/take-back").status_code == 403
    assert person.post(f"{path}/take-back", revision=7).status_code == 409
    back = person.post(f"{path}/take-back", revision=1).json()
    assert (back["status"], back["revision"], back["held_until"]) == ("pending", 2, None)
    claim = bot.post(f"{path}/claim")
    assert (claim.status_code, claim.has_header("Retry-After")) == (409, False)
