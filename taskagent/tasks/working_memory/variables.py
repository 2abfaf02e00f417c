"""Large results. The prompt gets one line about each, and a call can pass one on by reference."""

import hashlib
import json
import re
from contextlib import suppress
from itertools import accumulate
from typing import Any

import jmespath
from django.db.models.functions import Coalesce
from jmespath.exceptions import JMESPathError

from approvals.values import MAX_DEPTH
from taskagent.tasks.models import Step, Task, Variable
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import MAX_FILE_BYTES

LARGE = 6000  # characters
SMALL = 1000
ROOMY_CALLS = 4
MAX_FAN_OUTS = 3  # each can multiply the size of a selection
REFERENCE = "$var"
MAX_SELECT = 500


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def room_for(step: Step) -> int:
    """How long a result may be in the prompt. The first few calls of a reply get most of the room."""
    return LARGE if step.number - step.turn < ROOMY_CALLS else SMALL


def set_aside(step: Step, result: Any) -> Any:
    """What to store as the step's result: the result itself, or a stand-in for the variable that now holds it."""
    content = json.dumps(result, ensure_ascii=False).encode()
    if len(content) <= room_for(step) or len(as_text(result)) <= room_for(step):
        return result
    if len(content) > MAX_FILE_BYTES:
        result = as_text(result)[: MAX_FILE_BYTES // 6] + "\n[Cut here: the result was larger than a variable can be.]"
        content = json.dumps(result, ensure_ascii=False).encode()
    tables = step.action.revision.facts["tables"]
    subject = tables[0] if len(tables) == 1 else step.action.tool.rpartition("__")[2]
    name = f"{re.sub(r'[^0-9A-Za-z]+', '_', subject)[:60]}_{step.number}"
    if step.task.follows_id:  # whose variables it can use, and whose steps had the same numbers
        name = f"{name}_t{step.task_id}"
    size, shape = _size(result), _shape(result)[:500]
    details = {"step": step, "shape": f"{size}: {shape}", "content": content}
    Variable.objects.create(task_id=step.task_id, name=name, **details)
    checksum = hashlib.sha256(content).hexdigest()[:16]
    return {REFERENCE: name, "summary": f"{size}, in {name}", "shape": shape, "checksum": checksum}


def is_set_aside(result: Any) -> bool:
    return isinstance(result, dict) and result.keys() == {REFERENCE, "summary", "shape", "checksum"}


def result_of(step: Step) -> Any:
    """The whole result, wherever it is kept."""
    result = step.action.result
    return look_up(step.task_id, result[REFERENCE]) if is_set_aside(result) else result


def look_up(task_id: int, name: Any, select: Any = "") -> Any:
    variables = Variable.objects.filter(task__in=_with_earlier(task_id))
    variable = variables.filter(name=name).last() if re.fullmatch(r"\w+", str(name)) else None
    if variable is None:
        known = ", ".join(variables.reverse().values_list("name", flat=True)[:20]) or "none"
        raise ToolError(f"There is no variable named {name}. It may have been purged. The latest are: {known}.")
    value = json.loads(bytes(variable.content))
    return _select(value, str(select)) if select else value


def resolve(task_id: int, value: Any, depth: int = 0) -> Any:
    """Arguments, with each reference replaced by what it refers to."""
    match _reference_in(value) or value:
        case {"$var": name, **rest} if rest.keys() <= {"select"}:
            return look_up(task_id, name, rest.get("select"))
        case dict() if depth < MAX_DEPTH:
            return {key: resolve(task_id, item, depth + 1) for key, item in value.items()}
        case list() if depth < MAX_DEPTH:
            return [resolve(task_id, item, depth + 1) for item in value]
    return value


def _with_earlier(task_id: int) -> list[int]:
    """A task that continues or corrects another can use its variables."""
    earlier = Task.objects.filter(pk=task_id).values_list(Coalesce("redoes__task", "follows"), flat=True).first()
    return [task_id, *(_with_earlier(earlier) if earlier else [])]


def _reference_in(value: Any) -> Any:
    """Where the schema wants a string, models write the reference as one."""
    if isinstance(value, str) and value.startswith(f'{{"{REFERENCE}"') and len(value) < 2 * MAX_SELECT:
        with suppress(ValueError):
            return json.loads(value)
    return None


def _select(value: Any, expression: str) -> Any:
    if len(expression) > MAX_SELECT:
        raise ToolError(f"A selection can have at most {MAX_SELECT} characters.")
    try:
        selection = jmespath.compile(expression)
        if _fan_outs(selection.parsed) > MAX_FAN_OUTS:
            raise ToolError(f"A selection can build at most {MAX_FAN_OUTS} lists or objects.")
        found = selection.search(value)
    except (JMESPathError, RecursionError, TypeError, ValueError) as error:
        raise ToolError(f"The selection is not JMESPath that fits this variable: {str(error)[:300]}") from None
    if found is None:
        raise ToolError(f"The selection {expression} found nothing. The variable's shape is {_shape(value)}")
    if any(size > MAX_FILE_BYTES for size in accumulate(map(len, json.JSONEncoder().iterencode(found)))):
        raise ToolError("The selection is larger than a variable can be.")
    return found


def _fan_outs(node: Any) -> int:
    if not isinstance(node, dict):
        return 0
    return int(node["type"].startswith("multi_select")) + sum(map(_fan_outs, node["children"]))


def _size(value: Any) -> str:
    match value:
        case {"rows": list(rows)}:
            return f"{len(rows):,} rows"
        case list():
            return f"{len(value):,} items"
        case str():
            return f"{len(value.splitlines()):,} lines of {len(value):,} characters"
    return f"An object of {len(as_text(value)):,} characters"


def _shape(value: Any, depth: int = 0) -> str:
    match value:
        case dict() if depth < 4:
            fields = [f"{key[:40]}: {_shape(item, depth + 1)}" for key, item in list(value.items())[:15]]
            return f"{{{', '.join(fields)}{', …' if len(value) > 15 else ''}}}"
        case [first, *_] if depth < 4:
            return f"[{len(value)} of {_shape(first, depth + 1)}]"
    text, room = json.dumps(value, ensure_ascii=False), 20 if depth else 200
    return text if len(text) <= room else f"{text[:room]}…"
