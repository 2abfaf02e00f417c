"""What an answer says, from its text and its structured content together."""

import json
from typing import Any

from approvals.values import canonical, decoded, exact_number


def said_in(answer: dict[str, Any]) -> Any:
    """Text that only repeats the structured content is left out. Other text comes first, where no preview cuts it."""
    texts = [block["text"] for block in answer.get("content") or [] if block["type"] == "text"]
    if (structured := answer.get("structuredContent")) is None:
        return decoded("\n".join(texts))
    # The SDK has rounded the long numbers in the structured content, and a copy in text still has all their digits.
    structured = next((_parsed(text, exact_number) for text in texts if _parsed(text, float) == structured), structured)
    repeats = {canonical(part) for part in _parts(structured)}
    news = [text for text in texts if text.strip() and repeats.isdisjoint(map(canonical, (text, _parsed(text))))]
    if not news:
        return structured
    fields, key = structured if isinstance(structured, dict) else {"result": structured}, "text"
    while key in fields:
        key = f"_{key}"
    return {key: "\n".join(news), **fields}


def complaint_in(answer: dict[str, Any]) -> str:
    """For an answer that is an error. Its structured content follows its text, unless that is a copy."""
    text = "\n".join(block["text"] for block in answer["content"] if block["type"] == "text")
    structured = answer.get("structuredContent")
    details = json.dumps(structured, ensure_ascii=False) if structured and _parsed(text, float) != structured else ""
    return f"{text}\n{details}".strip() or "The tool failed and gave no reason."


def _parts(structured: Any) -> list[Any]:
    """SDKs wrap a tool's value in an object, and give it as text too: whole, or a list item by item."""
    values = list(structured.values()) if isinstance(structured, dict) else [structured]
    return [structured, *values, *(values[0] if len(values) == 1 and isinstance(values[0], list) else ())]


def _parsed(text: str, number: Any = exact_number) -> Any:
    try:
        return json.loads(text, parse_float=number)
    except (ValueError, RecursionError):
        return text
