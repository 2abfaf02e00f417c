"""What the model reads, as the JSON of MCP's tool results."""

import json
from typing import Any

from taskagent.integrations.client import Action

Answer = dict[str, Any]

NOTICE = "taskagent_notice"
COMPOUND = {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "propertyNames", "patternProperties", "maxProperties"}


def success(text: str) -> Answer:
    return {"content": [{"type": "text", "text": text}]}


def failure(text: str) -> Answer:
    return success(text) | {"isError": True}


def waiting_for(action: Action) -> str:
    if action.status == "pending":
        return f"Approval is pending at {action.url}"
    return f"The call is approved, but held back by its rule, a pause or a time window. See {action.url}"


def how_to_go_on(tool: str, ticket: str = "") -> str:
    again = f"keep_waiting with the ticket {ticket}" if ticket else f"{tool} again with exactly the same arguments"
    return f"Call {again} to keep waiting: that is the same request, and it runs once."


def pending(action: Action, advice: str) -> Answer:
    return failure(f"{waiting_for(action)}\nThe call has not run. {advice} Do not try another way to the same effect.")


def edit_notice(action: Action) -> str:
    comment = f" Their comment: {action.comment}" if action.comment else ""
    args = json.dumps(action.args, ensure_ascii=False)
    return f"A person edited this call. It ran with the arguments {args}.{comment}"


def with_notice(answer: Answer, notice: str) -> Answer:
    """Adds a notice to a result's text, and to its structured content, since some clients show only that."""
    noticed = answer | {"content": [*answer["content"], *success(notice)["content"]]}
    if isinstance(structured := noticed.pop("structuredContent", None), dict):
        noticed["structuredContent"] = structured | {NOTICE: f"{structured.get(NOTICE, '')} {notice}".strip()}
    return noticed


def admitting_notice(schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """Adds the notice's field to an output schema, which clients enforce. None if it cannot be added."""
    if schema is None or schema.get("type") != "object" or COMPOUND & schema.keys():
        return None
    return schema | {"properties": schema.get("properties", {}) | {NOTICE: {"type": "string"}}}
