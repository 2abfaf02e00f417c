"""A script that answers in place of every model, on one thread and for a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from taskagent.tools.llm.conversation import Prompt, Reply

StandIn = Callable[[Prompt], Reply]
stand_in: ContextVar[StandIn | None] = ContextVar("stand_in", default=None)


@contextmanager
def standing_in(script: StandIn) -> Iterator[None]:
    token = stand_in.set(script)
    try:
        yield
    finally:
        stand_in.reset(token)
