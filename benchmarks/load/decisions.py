"""From sending a decision to the tool's request arriving at its host, early and late in a task."""

import time
from collections.abc import Iterator

import httpx2

from benchmarks.load.figure import Figure, latency
from benchmarks.load.server import installation, wait
from benchmarks.load.world import World, running_world

AIM_MS = 100
DECISIONS = 40
THINKING_SECONDS = 0.3  # no person answers sooner


def measure(postgres: str | None, size: float) -> Iterator[Figure]:
    for step in (20, 2000) if size == 1 else (round(2000 * size),):
        yield latency(f"Decision to tool, from step {step:,}", _delays(postgres, step), AIM_MS)


def _delays(postgres: str | None, first_step: int) -> list[float]:
    with running_world(reads=first_step - 1) as world, installation(postgres, **world.settings) as site:
        site.call("benchmarks.load.world", "connect", world.url)
        with site.client("operator") as api, site.serving():
            api.post("/tasks", json={"goal": "Read the pages, then place the orders.", "max_steps": 10_000})
            return [_approve_next(api, world) for _ in range(DECISIONS)]


def _approve_next(api: httpx2.Client, world: World) -> float:
    (action,) = wait(lambda: api.get("/actions?status=pending").json()["items"])
    assert action["tool"] == "http_fetch", action
    time.sleep(THINKING_SECONDS)
    sent = time.perf_counter()
    api.post(f"/actions/{action['id']}/decision", json={"decision": "approve", "revision": action["revision"]})
    return world.writes.get(timeout=60) - sent
