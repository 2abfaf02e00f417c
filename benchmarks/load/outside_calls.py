"""The rate of allowed calls from outside agents, against a bare endpoint of the same server. They take turns."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from json import dumps, loads
from uuid import uuid4

from benchmarks.load.figure import Figure
from benchmarks.load.server import installation

AIM = 0.7
AGENTS, ROUNDS, CALLS = 4, 5, 100  # each agent has a task of its own, and makes so many calls a round
SERVE = """
import os
from django.conf import settings
from taskagent.cli import main
os.environ["DJANGO_SETTINGS_MODULE"] = "taskagent.settings"
settings.ROOT_URLCONF = "benchmarks.load.bare"
main()
"""


def measure(postgres: str | None, size: float) -> Iterator[Figure]:
    calls, seconds = round(CALLS * size), {"actions": 0.0, "bare": 0.0}
    with (
        installation(postgres) as site,
        site.client("agent") as api,
        site.serving(sys.executable, "-c", SERVE, "serve"),
    ):
        tasks = [api.post("/tasks", json={"goal": "Look around", "outside": True}).json()["id"] for _ in range(AGENTS)]
        agents = [Agent(site.port, api.headers["Authorization"], task) for task in tasks]
        for route in seconds:
            _round(agents, route, 10)
        for _ in range(ROUNDS):
            for route in seconds:
                seconds[route] += _round(agents, route, calls)
    total = AGENTS * ROUNDS * calls
    ours, bare = total / seconds["actions"], total / seconds["bare"]
    measured = f"{ours:.0f} a second against {bare:.0f}, {ours / bare:.0%}"
    yield Figure(f"{total:,} allowed calls from {AGENTS} outside agents", measured, ours / bare >= AIM)


class Agent:
    """On `http.client`, which leaves the most of the machine to the server."""

    def __init__(self, port: int, authorization: str, task: int) -> None:
        self.connection, self.task = HTTPConnection("127.0.0.1", port), task
        self.headers = {"Authorization": authorization, "Content-Type": "application/json"}

    def call(self, route: str, times: int) -> None:
        for _ in range(times):
            key = uuid4().hex
            call = {"key": key, "task": self.task, "tool": "get_order", "args": {"order": key}}
            call["annotations"] = {"readOnlyHint": True}
            self.connection.request("POST", f"/api/v1/{route}", dumps(call), self.headers)
            answer = loads(self.connection.getresponse().read())
            assert answer.get("status") == "approved", answer


def _round(agents: list[Agent], route: str, calls: int) -> float:
    began = time.perf_counter()
    with ThreadPoolExecutor(len(agents)) as pool:
        list(pool.map(lambda agent: agent.call(route, calls), agents))
    return time.perf_counter() - began
