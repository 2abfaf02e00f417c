"""Our conversation in pydantic-ai's terms, and back."""

import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any
from uuid import uuid4

from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from approvals.arguments import resolve
from taskagent.tools.llm.conversation import Prompt, Reply, ToolCall, Turn
from taskagent.tools.tool import Tool


def definitions(tools: Sequence[Tool]) -> list[ToolDefinition]:
    # A strict schema makes every optional argument required, and closes open objects.
    return [
        ToolDefinition(
            name=tool.name, description=tool.description, parameters_json_schema=_flat(tool.schema), strict=False
        )
        for tool in tools
    ]


def _flat(schema: dict[str, Any]) -> dict[str, Any]:
    """Providers refuse a whole request over one schema with alternatives at its top. The gate still checks them."""
    if not (keywords := schema.keys() & {"anyOf", "oneOf", "allOf", "not", "enum"}):
        return schema
    parts = [resolve(part, schema) for word in ("anyOf", "oneOf", "allOf") for part in schema.get(word, ())]
    forms: dict[str, list[Any]] = {}
    for part in parts:
        for name, form in part.get("properties", {}).items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    properties = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()}
    terms = json.dumps({word: schema[word] for word in sorted(keywords)}, ensure_ascii=False)
    return {word: value for word, value in schema.items() if word not in keywords} | {
        "properties": properties | schema.get("properties", {}),
        "description": f"{schema.get('description', '')} The arguments must also fit {terms}".strip(),
    }


def history(prompt: Prompt, mark_cache: bool) -> list[ModelMessage]:
    instructions = [SystemPromptPart(prompt.instructions)] if prompt.instructions else []
    if not prompt.turns:
        # Some chat templates refuse two user messages in a row.
        return [ModelRequest([*instructions, UserPromptPart(f"{prompt.opening}\n\n{prompt.closing}".strip())])]
    opening = UserPromptPart([prompt.opening, CachePoint()] if mark_cache else prompt.opening)
    turns = [message for turn in prompt.turns for message in _exchange(turn)]
    closing = [ModelRequest([UserPromptPart(prompt.closing)])] if prompt.closing else []
    return [ModelRequest([*instructions, opening]), *turns, *closing]


def reply(response: ModelResponse, model: str, cost: Decimal) -> Reply:
    return Reply(
        text=(response.text or "").strip(),
        calls=list(_calls(response)),
        reasoning=(response.thinking or "").strip(),
        model=response.model_name or model,
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        cost=cost,
    )


def _exchange(turn: Turn) -> Iterator[ModelMessage]:
    text = [TextPart(turn.text)] if turn.text else []
    yield ModelResponse([*text, *(ToolCallPart(call.tool, call.args, call.id) for call, _ in turn.outcomes)])
    if turn.outcomes:
        yield ModelRequest([ToolReturnPart(call.tool, outcome, call.id) for call, outcome in turn.outcomes])


def _calls(response: ModelResponse) -> Iterator[ToolCall]:
    # Some servers give every call in a reply the same id, which would mix up their results.
    taken = {""}
    for part in response.tool_calls:
        call_id = f"call_{uuid4().hex}" if part.tool_call_id in taken else part.tool_call_id
        taken.add(call_id)
        yield ToolCall(call_id, part.tool_name, _arguments(part.args))


def _arguments(given: dict[str, Any] | str | None) -> dict[str, Any] | str:
    if not isinstance(given, str):
        return given or {}
    try:
        parsed = json.loads(given.strip() or "{}")
    except (ValueError, RecursionError):
        return given
    return parsed if isinstance(parsed, dict) else given
