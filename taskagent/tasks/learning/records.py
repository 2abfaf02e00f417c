"""A run as it is stored, whether ours or imported: within limits, and without secrets."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from approvals.masking import MASK, blanked, concealed, secrets_in
from approvals.values import storable
from memory.models import Run
from taskagent.tools.scrub import own_credentials

MAX_STEPS = 500
MAX_SIZE = 2_000_000  # characters, as JSON


def as_record(
    goal: str, steps: Sequence[dict[str, Any]], *, now: datetime, answer: str, constraints: Sequence[str], **fields: Any
) -> Run:
    """Unsaved. A step has the fields of the compiler's `Step`, and `schema` if its tool's fingerprint is known."""
    asked = [goal, *constraints, *(step["args"] for step in steps)]
    echoes = secrets_in(asked)
    parts = {"constraints": constraints, "steps": steps, "answer": answer}
    whole = storable([goal, parts], depth=-4)  # the wrapping is not nesting
    goal, content = blanked(concealed(whole, own_credentials())[0], echoes)
    content["now"] = now.isoformat()
    run = Run(goal=goal, content=_as_text(content), **fields)
    if len(steps) > MAX_STEPS or len(run.content) > MAX_SIZE:
        run.content, run.obstacle = _as_text(content | {"steps": [], "answer": ""}), Run.Obstacle.TOO_LARGE
    elif MASK in _as_text([run.goal, content["constraints"], [step["args"] for step in content["steps"]]]):
        run.obstacle = Run.Obstacle.SECRET
    run.size = len(run.content)
    return run


def _as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
