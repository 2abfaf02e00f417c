import re
import threading
from collections import Counter

from tests.server import until
from tests.teamwork import result, team_source

SOURCES, BEFORE_THE_KILL = 8, 3


def test_a_team_larger_than_the_pool_survives_a_kill_in_mid_fan_out(server, model, tmp_path):
    asked, killed = [], threading.Event()

    def answer(request):
        asked.append(source := int(re.search(r"Read source (\d+)", str(request))[1]))
        if len(asked) > BEFORE_THE_KILL:
            killed.wait(60)
        return result(source)

    def finished():
        children = [server.api(f"/tasks/{pk}") for pk in server.api(f"/tasks/{task['id']}")["children"]]
        return [int(child["goal"].split()[-1]) for child in children if child["status"] == "succeeded"]

    model.play(*[answer] * 20)
    reader = {"for_each": list(range(SOURCES)), "goal": "Read source ${{ item }}"}
    (path := tmp_path / "crew.yaml").write_text(team_source({"reader": reader}, parallel=6))
    assert server.command("teams", "import", str(path)).returncode == 0
    server.env |= model.environment | {"TASKAGENT_LEASE_SECONDS": "2", "TASKAGENT_WORKER_THREADS": "2"}
    server.start()
    task = server.api("/tasks", {"goal": "Read them all", "team": "crew"})
    until(lambda: len(asked) == BEFORE_THE_KILL + 2)  # both workers now wait for the model
    done = finished()
    server.kill()
    killed.set()
    server.start()

    ended = server.ended(task)
    assert (ended["status"], len(ended["children"]), sorted(finished())) == ("succeeded", SOURCES, [*range(SOURCES)])
    assert len(done) >= 2
    assert {Counter(asked)[source] for source in done} == {1}
    assert ended["usage"]["model_calls"] == SOURCES
