"""A DBOS workflow. As in its agent integrations, the model's call and the tool's are each checkpointed."""

from collections.abc import Iterator
from contextlib import contextmanager

from dbos import DBOS

from benchmarks.steps import work

ask_model = DBOS.step()(work.next_page)
call_tool = DBOS.step()(work.fetch_page)


@DBOS.workflow()
def agent(steps: int) -> int:
    results: list[str] = []
    while page := ask_model(len(results), steps):
        results.append(call_tool(page))
    return len(results)


@contextmanager
def runtime(url: str) -> Iterator[work.Run]:
    DBOS(config={"name": "steps", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    try:
        yield agent
    finally:
        DBOS.destroy()
