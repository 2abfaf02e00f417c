"""The gate in the OpenAI Agents SDK: `GatedAgent(name=..., tools=tools)` in place of `Agent`."""

import json
import re
from asyncio import CancelledError
from collections.abc import Callable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from uuid import uuid4

from agents import Agent, AgentHooks, FunctionTool, RunContextWrapper, Tool, ToolOutputText, UserError
from agents import tool as sdk
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.items import ItemHelpers
from agents.run_config import ToolErrorFormatterArgs
from agents.run_context import TContext
from agents.tool_context import ToolContext
from agents.tracing import get_current_trace

from taskagent.integrations.client import status_after
from taskagent.integrations.frameworks import (
    SUSPENDED,
    Answer,
    Call,
    Passage,
    Run,
    digest,
    run_named,
    with_notice,
)

# These run on the user's machine, but take no JSON arguments that could be shown and edited.
UNGATEABLE = (sdk.ApplyPatchTool, sdk.ComputerTool, sdk.CustomTool, sdk.LocalShellTool, sdk.ShellTool)
RANDOM_ID = re.compile(r"[A-Za-z0-9]{20}$")
RUN = "_taskagent_run"

_within_call = ContextVar("within_call", default=False)


@dataclass
class GatedAgent(Agent[TContext]):
    """An agent whose function and MCP tools pass the gate, as do its clones'. `gate` holds the client's settings."""

    gate: dict[str, Any] = field(default_factory=dict, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        self._passage = Passage(**self.gate)
        self.hooks = _Finishing(self._passage, self.hooks.own if isinstance(self.hooks, _Finishing) else self.hooks)

    async def get_all_tools(self, run_context: RunContextWrapper[TContext]) -> list[Tool]:
        return [_gated(tool, self._passage) for tool in await super().get_all_tools(run_context)]


class _Finishing(AgentHooks[Any]):
    """Ends the task with the run. An agent has one place for hooks, so this passes everything on to the user's own."""

    def __init__(self, passage: Passage, own: AgentHooks[Any] | None) -> None:
        self.passage, self.own = passage, own
        if own:
            vars(self).update({name: getattr(own, name) for name in dir(own) if re.match("on_(?!end$)", name)})

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        if self.own:
            await self.own.on_end(context, agent, output)
        if not _within_call.get() and (run := vars(context.usage).pop(RUN, None)):
            await self.passage.afinish(run, str(output))


def _gated(tool: Tool, passage: Passage) -> Tool:
    if isinstance(tool, UNGATEABLE):
        raise UserError(f"taskagent cannot gate a {type(tool).__name__}. Offer it as a function tool.")
    if not isinstance(tool, FunctionTool):
        return tool
    gated = copy(tool)
    gated.timeout_seconds = None  # it limits the tool, not the wait for a person
    gated.on_invoke_tool = partial(_invoke, passage, tool)
    return gated


async def _invoke(passage: Passage, tool: FunctionTool, context: ToolContext[Any], arguments: str) -> Any:
    if (args := _parsed(arguments)) is None:
        return _in_words(context, f"{tool.name} did not run: its arguments are not a JSON object.")
    call = _call(tool, context, args)
    action = await passage.aclear(call)
    if isinstance(action, Answer):
        if action.error or not tool.output_json_schema:
            return _in_words(context, action.text)
        return _told(context, action.result, action.notice)
    context.tool_arguments = json.dumps(action.args)
    try:
        result, has_failed, cause = await _execute(tool, context)
    except (Exception, CancelledError) as error:
        await passage.areport_exception(action, error)
        raise
    if _is_suspended(context):
        await passage.areport(action, error=SUSPENDED)
    elif has_failed:
        status = status_after(cause) if cause else "unknown"  # a time-out or a cancellation
        warning = await passage.areport(action, error=str(result) or "The tool failed.", status=status)
        return _in_words(context, with_notice(str(result), call.notice(action), warning))
    else:
        await passage.areport(action, result)
    return _told(context, result, call.notice(action))


async def _execute(tool: FunctionTool, context: ToolContext[Any]) -> tuple[Any, bool, Exception | None]:
    """The output, whether it stands for a failure, and its cause: the SDK turns exceptions into text for the model."""
    failures: list[Exception] = []
    watched, config = copy(tool), context.run_config

    def noting(explain: Callable[[Any, Exception], Any]) -> Callable[[Any, Exception], Any]:
        def note(context: RunContextWrapper[Any], error: Exception) -> Any:
            failures.append(error)
            return explain(context, error)

        return note

    def note_default(failure: ToolErrorFormatterArgs[Any]) -> Any:
        if failure.error and failure.call_id == context.tool_call_id:  # not one of a nested agent's calls
            failures.append(failure.error)
        return config.tool_error_formatter(failure) if config and config.tool_error_formatter else None

    explain = sdk.resolve_function_tool_failure_error_function(tool)
    if explain and explain is not sdk.default_tool_error_function:
        sdk.set_function_tool_failure_error_function(watched, noting(explain))
    watched.timeout_error_function = tool.timeout_error_function and noting(tool.timeout_error_function)
    context.run_config = config and replace(config, tool_error_formatter=note_default)
    token = _within_call.set(True)
    try:
        done = await sdk._invoke_function_tool_with_metadata(
            function_tool=watched, context=context, arguments=context.tool_arguments
        )
    finally:
        _within_call.reset(token)
        context.run_config = config
    return done.output, done.is_sdk_generated_error or bool(failures), next(iter(failures), None)


def _call(tool: FunctionTool, context: ToolContext[Any], args: dict[str, Any]) -> Call:
    """A provider's random id needs no run to tell it apart, so it is found again even if the run has no name."""
    run, call_id = _run(context), context.tool_call_id
    is_random = bool(RANDOM_ID.search(call_id))
    origin = digest(None if is_random else run.session, context.turn_input, call_id)
    is_known_again = is_random or bool(context.run_config and context.run_config.group_id)
    hints = tool.mcp_annotations.model_dump(by_alias=True) if tool.mcp_annotations else {}
    return Call(run, origin, tool.name, args, tool.description, tool.params_json_schema, hints, not is_known_again)


def _run(context: ToolContext[Any]) -> Run:
    """The SDK has no id for a run. Its usage is the one object that all of a run's calls and hooks share."""
    shared = vars(context.usage)
    if RUN not in shared:
        trace = get_current_trace()
        traced = trace.trace_id if trace and trace.trace_id != "no-op" else None
        name = (context.run_config and context.run_config.group_id) or traced or uuid4().hex
        shared[RUN] = run_named(digest(name, context.turn_input), _goal(context.turn_input))
    run: Run = shared[RUN]
    return run


def _goal(items: list[Any]) -> str:
    content = next((item["content"] for item in reversed(items) if item.get("role") == "user"), "")
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


def _parsed(arguments: str) -> dict[str, Any] | None:
    try:
        args = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return None
    return args if isinstance(args, dict) else None


def _is_suspended(context: ToolContext[Any]) -> bool:
    """An agent that runs as a tool returns early when one of its own calls needs the SDK's approval."""
    scope = get_agent_tool_state_scope(context)
    nested = peek_agent_tool_run_result(context.tool_call, scope_id=scope) if context.tool_call else None
    return bool(nested and nested.interruptions)


def _in_words(context: ToolContext[Any], text: str) -> str:
    """Marked as the SDK marks its own error texts, which need not fit a tool's output schema."""
    setattr(context, sdk._DEFAULT_FAILURE_HANDLED_ATTR, True)
    return text


def _told(context: ToolContext[Any], result: Any, notice: str) -> Any:
    if not notice:
        return result
    if ItemHelpers._convert_tool_output_as_structured(result):  # pictures and files
        return [*(result if isinstance(result, list | tuple) else [result]), ToolOutputText(text=notice)]
    return _in_words(context, with_notice(str(result), notice))
