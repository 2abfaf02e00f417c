"""Reads a run out of an OpenAI-style conversation: chat completions messages, or Responses items."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.values import decoded

# The format has no field for a failure, and this is how frameworks word one.
FAILURE = re.compile(r"\s*(\w*(error|exception)( executing [^:\n]*)?:|an error occurred|traceback \()", re.IGNORECASE)


@dataclass
class Conversation:
    goal: str = ""
    answer: str = ""
    steps: list[dict[str, Any]] = field(default_factory=list)
    is_guided: bool = False  # the user spoke again, and calls followed
    has_follow_up: bool = False
    unanswered: list[tuple[Any, dict[str, Any]]] = field(default_factory=list)  # a call's id, and its step

    def read(self, message: Any) -> None:
        match message:
            case {"role": "user"}:
                self._hear(_text(message.get("content")))
            case {"role": "assistant"}:
                self._reply(message)
            case {"role": "tool" | "function"}:
                self._settle(message.get("tool_call_id"), message.get("content"), message)
            case {"type": "function_call"}:
                self._call(message.get("call_id"), message)
            case {"type": "function_call_output"}:
                self._settle(message.get("call_id"), message.get("output"), message)
            case {"role": "system" | "developer"} | {"type": "reasoning"}:
                pass
            case _:
                raise ValidationError(_("It is not a message of the user, the assistant, the system or a tool."))

    def _hear(self, text: str) -> None:
        if self.steps or self.answer:
            self.has_follow_up = True
        else:
            self.goal = f"{self.goal}\n{text}".strip()

    def _reply(self, message: dict[str, Any]) -> None:
        text = _text(message.get("content"))
        if not self.has_follow_up:
            self.answer = text
        calls = message.get("tool_calls") or []
        for call in calls if isinstance(calls, list) else [None]:
            self._call(*((call.get("id"), call.get("function")) if isinstance(call, dict) else (None, None)))
        if message.get("function_call"):
            self._call(None, message["function_call"])

    def _call(self, call_id: Any, function: Any) -> None:
        if not isinstance(function, dict) or "name" not in function:
            raise ValidationError(_("A tool call needs a function with a name."))
        step = {"tool": function["name"], "args": decoded(function.get("arguments") or {})}
        if not isinstance(step["args"], dict):
            step |= {"args": {}, "error": "The arguments were not a JSON object."}
        self.steps.append(step)
        self.unanswered.append((call_id, step))
        self.answer, self.is_guided = "", self.has_follow_up

    def _settle(self, call_id: Any, content: Any, message: dict[str, Any]) -> None:
        place = next((place for place, (one, _step) in enumerate(self.unanswered) if call_id in (one, None)), None)
        if place is None:
            raise ValidationError(_("It answers no earlier tool call."))
        result = decoded(_text(content) if _is_parts(content) else content)
        error = _error(result, message)
        self.unanswered.pop(place)[1].update({"error": error} if error else {"result": result})


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or "type" in value) and not (is_log(value) or "goal" in value)


def is_log(record: dict[str, Any]) -> bool:
    return "steps" not in record and ("messages" in record or "input" in record)


def conversation_in(log: dict[str, Any]) -> Conversation:
    conversation = Conversation()
    for number, message in enumerate(_messages(log), start=1):
        try:
            conversation.read(message)
        except ValidationError as error:
            words = _("Message %(number)d: %(cause)s") % {"number": number, "cause": error.messages[0]}
            raise ValidationError(words) from None
    if not conversation.goal:
        raise ValidationError(_("The conversation does not open with a user's message, which would be the goal."))
    return conversation


def _messages(log: dict[str, Any]) -> Iterator[Any]:
    for name in ("messages",) if "messages" in log else ("input", "output"):
        match log.get(name, []):
            case str(text):
                yield {"role": "assistant" if name == "output" else "user", "content": text}
            case list(messages):
                yield from messages
            case _:
                raise ValidationError(_("%s must be a list.") % name)


def _is_parts(content: Any) -> bool:
    kinds = ("text", "input_text", "output_text")
    is_list = isinstance(content, list) and bool(content)
    return is_list and all(isinstance(one, dict) and one.get("type") in kinds and "text" in one for one in content)


def _text(content: Any) -> str:
    if _is_parts(content):
        return "\n".join(str(part["text"]) for part in content)
    if content and not isinstance(content, str):
        raise ValidationError(_("Its content is not text. Images, files and tool_use blocks cannot be read."))
    return content or ""


def _error(result: Any, message: dict[str, Any]) -> Any:
    if isinstance(result, dict) and result.get("error"):
        return result["error"]
    is_marked = message.get("is_error") is True or message.get("status") == "error"
    return (result or "It failed.") if is_marked or (isinstance(result, str) and FAILURE.match(result)) else None
