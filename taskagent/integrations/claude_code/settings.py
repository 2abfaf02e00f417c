"""What to paste into Claude Code's settings."""

import json
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from taskagent.integrations.client import Json

WAIT = 570  # seconds for a decision
GRACE = 20  # seconds more, after which the hook gives up on the server
MARGIN = 10  # seconds more again, after which Claude Code gives up on the hook

ADVICE = """
Merge this into ~/.claude/settings.json, or a project's .claude/settings.local.json,
and start Claude Code with TASKAGENT_URL and TASKAGENT_TOKEN set.

So that edits, builds and tests inside the project do not ask, an admin switches on
the two "Coding" rules on the Rules page, or runs this on the server:

    taskagent rules enable coding
"""


def print_settings(recorded: Iterable[str], wait: int) -> None:
    print(json.dumps(settings(recorded, wait), indent=2), flush=True)
    print(ADVICE, end="", file=sys.stderr)


def settings(recorded: Iterable[str], wait: int) -> Json:
    command = f"{shlex.quote(_program())} hook claude-code"
    recorder = {"type": "command", "command": command, "timeout": GRACE + MARGIN}
    gate = recorder | {"command": f"{command} --wait {wait}", "timeout": wait + GRACE + MARGIN, "onFailure": "block"}
    hooks = {"PreToolUse": gate, **dict.fromkeys(recorded, recorder)}
    return {"hooks": {event: [{"hooks": [hook]}] for event, hook in hooks.items()}}


def _program() -> str:
    """In full, since Claude Code may not have this virtual environment on its PATH."""
    program = Path(sys.argv[0])
    return str(program.absolute()) if program.name == "taskagent" else "taskagent"
