from tests.driving import run
from tests.wages import now


def test_a_program_undoes_an_action_and_picks_a_conflict(api, change, wages, operator, robot):
    step = change()
    path = f"/actions/{step.action_id}"
    offer = api(operator, path).json()["undo"]
    assert offer.pop("until")
    assert offer == {"extent": "wholly", "gaps": [], "refusal": "", "undone": "not", "actions": []}
    wages.set(2, 777)

    asked = api(operator, f"{path}/undo", {"reason": "Wrong rows"}).json()
    assert (asked["status"], asked["undoes"], asked["reason"]) == ("pending", step.action_id, "Wrong rows")
    twice = api(operator, f"{path}/undo", {})
    assert (twice.status_code, f"action {asked['id']}" in twice.json()["detail"]) == (409, True)
    listed = api(operator, f"/actions/{asked['id']}/items").json()
    [conflict] = [item for item in listed["items"] if item["fate"] == "conflict"]
    assert listed["counts"] == {"wages": {"restored": 1, "conflict": 1}}
    assert {"column": "pay", "now": "777", "after": "4200"} in conflict["cells"]
    assert api(robot, f"/actions/{asked['id']}/items").status_code == 404
    assert api(operator, f"{path}/items").status_code == 409

    decision = {"decision": "approve", "revision": 1, "args": asked["args"] | {"overwrite": [conflict["id"]]}}
    assert api(operator, f"/actions/{asked['id']}/decision", decision).json()["status"] == "approved"
    run(now(step).action.undos.get().step.task)
    offer = api(operator, "/actions").json()["items"][-1]["undo"]
    assert (offer["undone"], offer["actions"], wages.pay) == ("wholly", [asked["id"]], [4100, 4200, 4300])
