import time
from concurrent.futures import ThreadPoolExecutor

from tests.server import until


def test_a_wait_survives_a_kill_and_a_kill_in_mid_payment_pays_once(site, model, ledger):
    model.play([("wire_abroad", {"payee": "ann", "amount": 5})])
    task = site.api("/tasks", {"goal": "Wire it"})
    [action] = site.pending(task)
    site.kill()
    site.boot()
    site.decide(action)
    ledger.wait_for("wire_abroad")
    time.sleep(5)  # longer than the lease, which a live call keeps
    assert site.api(f"/actions/{action['id']}")["status"] == "running"
    site.kill()
    site.boot()
    [question] = site.pending(task)
    assert site.api(f"/actions/{action['id']}")["status"] == "unknown"
    site.decide(question, answer="It happened")
    assert site.ended(task)["status"] == "succeeded"
    assert len(ledger.calls("wire_abroad")) == 1


def test_races_have_one_winner(site):
    def race(path, body, *callers):
        with ThreadPoolExecutor(len(callers)) as pool:
            return sorted(pool.map(lambda who: site.request(path, body, who).status_code, callers))

    site.token("agent")
    for turn in range(5):
        call = {"key": str(turn), "tool": "shell", "args": {"command": "rm -r build"}}
        assert race("/actions", call, *["agent"] * 6) == [200] * 6
        [action] = until(lambda: site.api("/actions?status=pending")["items"])
        path, yes = f"/actions/{action['id']}", {"decision": "approve", "revision": 1}
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(site.api, f"{path}?wait=50", who="agent")
            assert race(f"{path}/decision", yes, *["operator"] * 3) == [200, 409, 409]
        assert waiting.result()["status"] == "approved"
        assert race(f"{path}/claim", {}, *["agent"] * 6) == [200] + [409] * 5
    assert len(site.api("/tasks")["items"]) == 5
