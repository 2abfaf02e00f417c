"""`taskagent hook claude-code`: answers an event from standard input, or prints the settings to paste."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from taskagent.integrations.claude_code import events
from taskagent.integrations.claude_code.events import Event
from taskagent.integrations.client import Json

WAIT = 570  # seconds for a decision
GRACE = 20  # seconds more, after which the hook gives up on the server
MARGIN = 10  # seconds more again, after which Claude Code gives up on the hook

ADVICE = """
Merge this into ~/.claude/settings.json, or a project's .claude/settings.local.json,
and start Claude Code with TASKAGENT_URL and TASKAGENT_TOKEN set.

So that edits, builds and tests inside the project do not ask, an admin switches on
the coding rules on the page "Connect an agent", or runs this on the server:

    taskagent rules enable coding
"""

USAGE = f"""\
usage: {{command}} [--settings] [--wait SECONDS]

Answers one event of Claude Code, from standard input.

  --settings      Print the settings to paste instead
  --wait SECONDS  How long a call waits for a decision: 0 to 99999, by default {WAIT}
"""
BLOCK = 2  # Claude Code lets the call through after any other failure
RECORDERS: dict[str, Callable[[Event], Json]] = {
    "PostToolUse": events.report,
    "PostToolUseFailure": events.report,
    "PermissionDenied": events.report,
    "UserPromptSubmit": events.begin_turn,
    "Stop": events.end_turn,
    "StopFailure": events.end_turn,
    "SessionEnd": events.end_session,
}


def main(arguments: list[str], file: str = "") -> int:
    """Runs the command. `file` is the hook's path, if it was started as one file."""
    if (wait := _wait_in([word for word in arguments if word != "--settings"])) is None:
        wants_help = not {"-h", "--help"}.isdisjoint(arguments)
        usage = USAGE.format(command=f"python3 {file}" if file else "taskagent hook claude-code")
        print(usage, end="", file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else BLOCK
    if "--settings" in arguments:
        settings = file_settings(shlex.quote(str(Path(file).absolute())), wait) if file else _command_settings(wait)
        print(json.dumps(settings, indent=2), flush=True)
        print(ADVICE, end="", file=sys.stderr)
        return 0
    return _respond(wait)


def file_settings(quoted_path: str, wait: int = WAIT) -> Json:
    """The settings for the hook as one file. If Python or the file is missing, calls are blocked and prompts are not.

    -I and -S keep the project's modules and Python's variables out of it. The slash makes Python refuse anything but a
    zip: a failed download can leave an empty file, which would run as a script and let every call through.
    """
    command = f"python3 -I -S {quoted_path}/"
    return _settings(f"{command} --wait {wait} || exit {BLOCK}", f"{command} || exit 1", wait)


def _wait_in(words: list[str]) -> int | None:
    """None if the words are wrong. It does without argparse, whose import would add to the start of every tool call."""
    if words == ["claude-code"]:
        return WAIT
    is_right = words[:-1] == ["claude-code", "--wait"] and words[-1].isdecimal() and len(words[-1]) <= 5
    return int(words[-1]) if is_right else None


def _command_settings(wait: int) -> Json:
    command = f"{shlex.quote(_program())} hook claude-code"
    return _settings(f"{command} --wait {wait}", command, wait)


def _settings(gating: str, recording: str, wait: int) -> Json:
    recorder = {"type": "command", "command": recording, "timeout": GRACE + MARGIN}
    gate = recorder | {"command": gating, "timeout": wait + GRACE + MARGIN, "onFailure": "block"}
    hooks = {"PreToolUse": gate, **dict.fromkeys(RECORDERS, recorder)}
    return {"hooks": {event: [{"hooks": [hook]}] for event, hook in hooks.items()}}


def _program() -> str:
    """The command's full path, since Claude Code may not have this virtual environment on its PATH."""
    program = Path(sys.argv[0])
    return str(program.absolute()) if program.name == "taskagent" else "taskagent"


def _respond(wait: int) -> int:
    try:
        if answer := _answer(Event.read(sys.stdin.buffer), wait):
            print(json.dumps(answer), flush=True)
    except (Exception, KeyboardInterrupt) as error:
        print(f"taskagent could not check this call, so it did not run. {_cause(error)}", file=sys.stderr)
        return BLOCK
    return 0


def _answer(event: Event, wait: int) -> Json:
    if event.name == "PreToolUse":
        return _with_timeout(wait + GRACE, lambda: events.decide(event, wait))
    if event.name not in RECORDERS:
        return {}
    try:
        return _with_timeout(GRACE, lambda: RECORDERS[event.name](event))
    except Exception as error:  # blocking would discard a prompt or keep Claude from stopping, and guard nothing
        return {"systemMessage": f"taskagent did not record {event.name}. {_cause(error)}"}


def _with_timeout(seconds: float, work: Callable[[], Json]) -> Json:
    """Runs the work on a thread and gives up in time, since a name lookup can outlast any socket's time-out."""
    results: SimpleQueue[Json | Exception] = SimpleQueue()

    def run() -> None:
        try:
            results.put(work())
        except Exception as error:
            results.put(error)

    Thread(target=run, daemon=True).start()
    try:
        result = results.get(timeout=seconds)
    except Empty:
        raise TimeoutError(f"There was no answer within {seconds} seconds.") from None
    if isinstance(result, Exception):
        raise result
    return result


def _cause(error: BaseException) -> str:
    return str(error) or type(error).__name__
