"""Times the Claude Code hook as a whole process, against the server in TASKAGENT_URL. The command is never run."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from uuid import uuid4

RUNS = 21
HOOK = [str(Path(sys.executable).with_name("taskagent")), "hook", "claude-code"]


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(session: str, name: str, tool: str = "") -> tuple[float, float]:
    event = {"hook_event_name": name, "session_id": session, "cwd": "/srv/shop", "tool_use_id": uuid4().hex}
    given = json.dumps(event | {"tool_name": tool, "tool_input": {"command": "git status"}})
    began, used = time.perf_counter(), processor_seconds()
    done = subprocess.run(HOOK, input=given, capture_output=True, text=True, check=True)
    if '"deny"' in done.stdout:
        sys.exit(done.stdout)
    return time.perf_counter() - began, processor_seconds() - used


def main() -> None:
    session = uuid4().hex
    for label, tool in (("start, with no request", "TodoWrite"), ("an allowed call", "Bash")):
        wall, processor = zip(*(timed(session, "PreToolUse", tool) for _ in range(RUNS)), strict=True)
        print(f"{label}: {median(wall) * 1000:.0f} ms, {median(processor) * 1000:.0f} ms of processor time")
    timed(session, "SessionEnd")


if __name__ == "__main__":
    main()
