"""On a year's history: from starting `taskagent serve` to its first page, and then the busiest pages."""

import statistics
import time
from collections.abc import Iterator

import httpx2

from benchmarks.load.figure import Figure, latency
from benchmarks.load.server import Installation, installation

AIM_MS, START_AIM_SECONDS = 200, 3
REQUESTS, STARTS = 40, 5
WARMING_SECONDS = 6  # a new server loads the model's libraries
MODEL = {"TASKAGENT_MODEL": "scripted", "TASKAGENT_MODEL_URL": "http://127.0.0.1:9/v1"}  # nothing is sent to it
PAGES = {
    "Inbox": "/inbox",
    "A card": "/inbox/{action}",
    "Tasks": "/tasks",
    "Timeline, latest": "/tasks/{task}",
    "Timeline, searched": "/tasks/{task}?q=locker+example.com",
    "Timeline, searched in Chinese": "/tasks/{task}?q=记录",
    "Timeline, filtered": "/tasks/{task}?show=calls&tool=get_locker",
    "Memories": "/memories",
    "Memories, searched": "/memories?q=locker+dent",
    "Insights": "/insights?weeks=52",
    "Insights, the rows behind a number": "/insights/rows?measure=call&weeks=52",
}


def measure(postgres: str | None, size: float) -> Iterator[Figure]:
    with installation(postgres, **MODEL) as site:
        task = site.call("benchmarks.load.archive", "fill", size)
        yield from visit(site, task, f"with {size * 100_000:,.0f} actions")


def visit(site: Installation, task: int, scale: str) -> Iterator[Figure]:
    visits = site.call(__name__, "count_queries", task)
    with site.signed_in() as pages:
        starts = [_start(site, pages) for _ in range(STARTS)]
        measured = f"median {statistics.median(starts):.1f} s, slowest {max(starts):.1f} s"
        yield Figure(f"Start to first page, {scale}", measured, max(starts) < START_AIM_SECONDS)
        with site.serving():
            time.sleep(WARMING_SECONDS)
            for name, (url, queries) in visits.items():
                seconds = [_fetch(pages, url) for _ in range(1 + REQUESTS)][1:]  # the first compiles its templates
                yield latency(f"{name}, {scale}", seconds, AIM_MS, f", {queries} queries")


def count_queries(task: int) -> dict[str, tuple[str, int]]:
    """Each page's address, and how many queries it makes. Run it with `Installation.call`."""
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from approvals.models import Action
    from taskagent.accounts.people import ensure_account

    browser, visits = Client(SERVER_NAME="127.0.0.1"), {}
    browser.force_login(ensure_account("ada", "admin"))
    browser.get("/tasks")  # what a sign-in works out once
    action = Action.objects.filter(status=Action.Status.PENDING).latest("pk")
    for name, pattern in PAGES.items():
        url = pattern.format(task=task, action=action.pk)
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(url).status_code == 200, url
        visits[name] = (url, len(queries))
    return visits


def _start(site: Installation, pages: httpx2.Client) -> float:
    began = time.perf_counter()
    with site.serving():
        pages.get("/inbox")
        return time.perf_counter() - began


def _fetch(pages: httpx2.Client, url: str) -> float:
    began = time.perf_counter()
    pages.get(url)
    return time.perf_counter() - began
