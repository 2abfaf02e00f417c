"""From starting `taskagent serve` on a data folder with a history, to the inbox having been served."""

import statistics
import time
from collections.abc import Iterator

import httpx2

from benchmarks.load.figure import Figure
from benchmarks.load.server import Installation, installation

AIM_SECONDS = 3
STARTS = 7


def measure(postgres: str | None, size: float) -> Iterator[Figure]:
    # With a model set, its slow libraries load beside the first request. Nothing is sent to it.
    with installation(postgres, TASKAGENT_MODEL="unused", TASKAGENT_MODEL_URL="http://127.0.0.1:9/v1") as site:
        site.call("benchmarks.load.archive", "fill", size)
        with site.signed_in() as pages:
            seconds = [_start(site, pages) for _ in range(STARTS)]
    measured = f"median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s"
    yield Figure(f"Start to first page, with {size * 100_000:,.0f} actions", measured, max(seconds) < AIM_SECONDS)


def _start(site: Installation, pages: httpx2.Client) -> float:
    began = time.perf_counter()
    with site.serving():
        pages.get("/inbox")
        return time.perf_counter() - began
