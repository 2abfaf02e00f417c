"""Each framework behind one face, with its own fake model. They are imported late, since each takes seconds."""

import asyncio
import json
import os
from itertools import count

import pytest

GOAL = "Tell the team about the launch"


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_", "LOGFIRE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")


class Framework:
    """`run(turn, ...)` has a model send one email per address of each turn, and returns all that the model heard.

    As small models do, it numbers its calls from 0. `resume()` goes on from the state that `suspend(turn)` saved.
    """

    def __init__(self):
        self.sent = []
        self.settings = {}

        def send_email(to: str) -> str:
            """Sends the announcement."""
            self.sent.append(to)
            if to.startswith("bounce"):
                raise ValueError("The mailbox is full")
            if to.startswith("slow"):
                raise RuntimeError("Sending failed") from TimeoutError()
            return f"Sent to {to}"

        self.send_email = send_email


class LangChain(Framework):
    def model(self, *turns, tool="send_email"):
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage

        class Model(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

        calls = [[{"name": tool, "args": {"to": to}, "id": f"c{n}"} for n, to in enumerate(turn)] for turn in turns]
        return Model(messages=iter([*(AIMessage("", tool_calls=turn) for turn in calls), "Done.", "Done."]))

    def build(self, *turns, others=()):
        from langchain.agents import create_agent
        from langgraph.checkpoint.memory import InMemorySaver

        from taskagent.integrations.langchain import Gate

        middleware = [*others, Gate(**self.settings)]
        model = self.model(*turns)
        self.agent = create_agent(model, [self.send_email], middleware=middleware, checkpointer=InMemorySaver())
        self.thread = {"configurable": {"thread_id": "1"}}

    def run(self, *turns):
        self.build(*turns)
        return self.heard({"messages": [("user", GOAL)]}, self.thread)

    def suspend(self, turn):
        self.build(turn)
        self.agent.invoke({"messages": [("user", GOAL)]}, self.thread, interrupt_before=["tools"])
        self.saved = self.agent.get_state(self.thread).config

    def resume(self):
        return self.heard(None, self.saved)

    def heard(self, *given):
        return "\n".join(message.text for message in self.invoke(*given)["messages"] if message.type == "tool")

    def invoke(self, *given):
        return self.agent.invoke(*given)


class AsyncLangChain(LangChain):
    def invoke(self, *given):
        return asyncio.run(self.agent.ainvoke(*given))


class OpenAIAgents(Framework):
    id_prefix = "c"

    def model(self, *turns, tool="send_email", argument="to"):
        from agents import set_trace_processors, set_tracing_disabled
        from agents.testing import ScriptedModel, assistant_message, function_call

        set_tracing_disabled(True)
        set_trace_processors([])
        ids = (f"{self.id_prefix}{n}" for n in count())  # the SDK itself refuses an id twice in one run
        calls = [[function_call(tool, {argument: to}, call_id=next(ids)) for to in turn] for turn in turns]
        return ScriptedModel([*calls, [assistant_message("Done.")], [assistant_message("Done.")]])

    def build(self, *turns, **options):
        from agents import function_tool

        from taskagent.integrations.openai_agents import GatedAgent

        tools = [function_tool(self.send_email, **options)]
        self.agent = GatedAgent(name="Herald", model=self.model(*turns), tools=tools, gate=self.settings)

    def run(self, *turns, **options):
        self.build(*turns, **options)
        return self.heard(GOAL)

    def suspend(self, turn, group_id="launch"):
        self.config = {"group_id": group_id and f"{group_id} {os.urandom(8).hex()}"}
        self.build(turn, needs_approval=True)
        self.saved = self.invoke(GOAL, run_config=self.config).to_state().to_string()

    def resume(self):
        from agents import RunState

        state = asyncio.run(RunState.from_string(self.agent, self.saved))
        for interruption in state.get_interruptions():
            state.approve(interruption)
        return self.heard(state, run_config=self.config)

    def heard(self, given, **options):
        self.invoke(given, **options)
        return "\n".join(str(item["output"]) for item in self.agent.model.last_call.input if "output" in item)

    def invoke(self, given, **options):
        from agents import Runner

        return asyncio.run(Runner.run(self.agent, given, **options))


class PydanticAI(Framework):
    def model(self, *turns):
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel

        left = list(turns)

        def respond(messages, info):
            parts = [part for message in messages[1:] if message.kind == "request" for part in message.parts]
            self.told = "\n".join(str(part.content) for part in parts)
            turn = left.pop(0) if left else []
            calls = [ToolCallPart("send_email", json.dumps({"to": to}), f"c{n}") for n, to in enumerate(turn)]
            return ModelResponse(calls or [TextPart("Done.")])

        return FunctionModel(respond)

    def build(self, *turns, **options):
        from pydantic_ai import Agent, DeferredToolRequests, Tool

        from taskagent.integrations.pydantic_ai import Gate

        self.agent = Agent(
            self.model(*turns),
            tools=[Tool(self.send_email, **options)],
            output_type=[str, DeferredToolRequests],
            capabilities=[Gate(**self.settings)],
        )

    def run(self, *turns, **options):
        self.build(*turns, **options)
        self.invoke(GOAL)
        return self.told

    def suspend(self, turn, requires_approval=True):
        self.build(turn, requires_approval=requires_approval)
        result = self.invoke(GOAL)
        self.saved, self.asked = result.all_messages_json(), result.output.approvals

    def resume(self, approval=True):
        from pydantic_ai import DeferredToolResults
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        results = DeferredToolResults(approvals={call.tool_call_id: approval for call in self.asked})
        self.invoke(message_history=ModelMessagesTypeAdapter.validate_json(self.saved), deferred_tool_results=results)
        return self.told

    def invoke(self, *given, **options):
        return asyncio.run(self.agent.run(*given, **options))


@pytest.fixture(params=[LangChain, AsyncLangChain, OpenAIAgents, PydanticAI])
def framework(request, agent_env):
    return request.param()


@pytest.fixture
def langchain(agent_env):
    return LangChain()


@pytest.fixture
def openai_agents(agent_env):
    return OpenAIAgents()


@pytest.fixture
def pydantic_ai(agent_env):
    return PydanticAI()
