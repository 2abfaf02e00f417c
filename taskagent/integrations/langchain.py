"""The gate as LangChain middleware: `create_agent(model, tools, middleware=[Gate()])`."""

from asyncio import CancelledError
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from langchain.agents.middleware import AgentMiddleware
from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import ExecutionInfo, Runtime
from langgraph.types import Command
from pydantic.alias_generators import to_camel

from taskagent.integrations.client import Action, GateError, described
from taskagent.integrations.frameworks import AdapterClient, Answer, Call, Run, digest, run_named, with_notice

Reply = ToolMessage | Command[Any]
Finish = Callable[..., None]


class Gate(AgentMiddleware[Any, Any, Any]):
    """Gates an agent's tools, with the client's settings. List it last, so that nothing changes an approved call."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._client = AdapterClient(**settings)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        call = _call(request)
        action = self._client.clear(call)
        if isinstance(action, Answer):
            return _message(request, action)
        try:
            reply = handler(_approved(request, action))
        except BaseException as error:
            self._client.report_exception(action, error, suspends=isinstance(error, GraphBubbleUp))
            raise
        warning = self._client.report(action, **_outcome(request, reply))
        return _add_notice(request, reply, with_notice(call.notice(action), warning))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        call = _call(request)
        action = await self._client.aclear(call)
        if isinstance(action, Answer):
            return _message(request, action)
        try:
            reply = await handler(_approved(request, action))
        except (Exception, CancelledError) as error:
            await self._client.areport_exception(action, error, suspends=isinstance(error, GraphBubbleUp))
            raise
        warning = await self._client.areport(action, **_outcome(request, reply))
        return _add_notice(request, reply, with_notice(call.notice(action), warning))

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        """Has the task end with the graph, since other middleware may yet fail the run or change its answer."""
        messages, node = _messages(state), ensure_config()["callbacks"]
        if messages and isinstance(node, BaseCallbackManager) and node.parent_run_id:
            _endings.of_nodes.setdefault(node.parent_run_id, []).append(
                partial(self._client.finish, _run(messages, runtime.execution_info))
            )

    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        self.after_agent(state, runtime)


class _Endings(BaseCallbackHandler):
    """Ends tasks when their graphs end. Middleware has no hook for that, so this listens to the whole process."""

    ignore_llm = ignore_chat_model = ignore_retriever = ignore_agent = ignore_retry = ignore_custom_event = True

    def __init__(self) -> None:
        self.of_nodes: dict[UUID, list[Finish]] = {}
        self.of_graphs: dict[UUID | None, list[Finish]] = {}

    @property
    def ignore_chain(self) -> bool:
        return not (self.of_nodes or self.of_graphs)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **_: Any) -> None:
        if of_node := self.of_nodes.pop(run_id, None):
            self.of_graphs.setdefault(parent_run_id, []).extend(of_node)
        for finish in self.of_graphs.pop(run_id, []):
            finish(_messages(outputs)[-1].text if _messages(outputs) else "")

    def on_chain_error(
        self, error: BaseException, *, run_id: UUID, parent_run_id: UUID | None = None, **_: Any
    ) -> None:
        self.of_nodes.pop(run_id, None)
        finishes = self.of_graphs.pop(run_id, [])
        if isinstance(error, GraphBubbleUp | GateError):  # the run may be resumed, so its task stays open
            self.of_graphs.pop(parent_run_id, None)
            return
        for finish in finishes:
            finish(described(error), ok=False if isinstance(error, Exception) else None)


_endings = _Endings()
register_configure_hook(ContextVar("taskagent_endings", default=_endings), inheritable=True)


def _call(request: ToolCallRequest) -> Call:
    asked, messages, info = request.tool_call, _messages(request.state), request.runtime.execution_info
    turn = next((message.id for message in reversed(messages) if isinstance(message, AIMessage)), None)
    run = _run(messages, info)
    origin = digest(run.session, turn or (info and info.task_id), len(messages), asked["id"])
    offered = convert_to_openai_function(request.tool) if request.tool else {}
    description, schema = offered.get("description", ""), offered.get("parameters", {})
    return Call(run, origin, asked["name"], asked["args"], description, schema, _annotations(request.tool))


def _run(messages: Sequence[BaseMessage], info: ExecutionInfo | None) -> Run:
    """The Run that these messages belong to, named by its prompt's id, which checkpoints keep, or else by the node."""
    prompt = next((message for message in reversed(messages) if isinstance(message, HumanMessage)), None)
    opening = prompt or next(iter(messages), None)
    name = (opening and opening.id) or (info.task_id if info else uuid4().hex)
    return run_named(digest(info and info.thread_id, name), prompt.text if prompt else "")


def _messages(state: Any) -> list[BaseMessage]:
    found = state.get("messages", []) if isinstance(state, Mapping) else getattr(state, "messages", state)
    return [message for message in found if isinstance(message, BaseMessage)] if isinstance(found, list) else []


def _annotations(tool: BaseTool | None) -> dict[str, Any]:
    """The annotations of an MCP server's tool, from where `langchain.mcp` keeps them."""
    hints = ((tool and tool.metadata) or {}).get("mcp", {}).get("tool", {}).get("annotations", {})
    return {to_camel(name): hint for name, hint in hints.items()}


def _approved(request: ToolCallRequest, action: Action) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": action.args})


def _message(request: ToolCallRequest, answer: Answer) -> ToolMessage:
    asked, status = request.tool_call, "error" if answer.error else "success"
    return ToolMessage(answer.text, name=asked["name"], tool_call_id=asked["id"], status=status)


def _own_message(request: ToolCallRequest, reply: Any) -> ToolMessage | None:
    """Finds the call's message in a tool's reply, which may be a message, a command or a list of those."""
    if isinstance(reply, ToolMessage):
        return reply if reply.tool_call_id == request.tool_call["id"] else None
    parts = _messages(reply.update) if isinstance(reply, Command) else reply if isinstance(reply, list) else []
    return next(filter(None, (_own_message(request, part) for part in parts)), None)


def _outcome(request: ToolCallRequest, reply: Reply) -> dict[str, Any]:
    message = _own_message(request, reply)
    if message and message.status == "error":
        return {"error": message.text or "The tool failed."}
    return {"result": message and message.content}


def _add_notice(request: ToolCallRequest, reply: Reply, notice: str) -> Reply:
    if notice and (message := _own_message(request, reply)):
        if isinstance(message.content, str):
            message.content = with_notice(message.content, notice)
        else:
            message.content = [*message.content, {"type": "text", "text": notice}]
    return reply
