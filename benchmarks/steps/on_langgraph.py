"""A LangGraph graph of a model node and a tool node, with its PostgreSQL checkpointer and default durability."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Annotated, Any, TypedDict
from uuid import uuid4

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.steps import work


def extend(messages: list[Any], writes: Sequence[list[Any]]) -> list[Any]:
    return [*messages, *chain.from_iterable(writes)]


class State(TypedDict):
    steps: int
    messages: Annotated[list[dict[str, Any]], operator.add]


class DeltaState(TypedDict):
    steps: int
    messages: Annotated[list[dict[str, Any]], DeltaChannel(extend)]


def ask_model(state: Any) -> dict[str, Any]:
    return {"messages": [{"page": work.next_page(len(state["messages"]) // 2, state["steps"])}]}


def call_tool(state: Any) -> dict[str, Any]:
    return {"messages": [{"result": work.fetch_page(state["messages"][-1]["page"])}]}


@contextmanager
def runtime(url: str, *, delta: bool = False) -> Iterator[work.Run]:
    builder = StateGraph(DeltaState if delta else State).add_node("model", ask_model).add_node("tool", call_tool)
    builder.add_edge(START, "model").add_edge("tool", "model")
    builder.add_conditional_edges("model", lambda state: "tool" if state["messages"][-1]["page"] else END)
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        graph = builder.compile(checkpointer=saver)

        def run(steps: int) -> int:
            config = {"configurable": {"thread_id": str(uuid4())}, "recursion_limit": 2 * steps + 10}
            return len(graph.invoke({"steps": steps, "messages": []}, config)["messages"]) // 2

        yield run
