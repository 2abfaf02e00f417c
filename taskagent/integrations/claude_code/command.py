"""`taskagent hook claude-code`: an event on standard input, and the answer on standard output."""

import json
import sys
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread

from taskagent.integrations.claude_code import calls, turns
from taskagent.integrations.claude_code.event import Event
from taskagent.integrations.claude_code.settings import GRACE, WAIT, print_settings
from taskagent.integrations.client import Json

USAGE = f"""\
usage: taskagent hook claude-code [--settings] [--wait SECONDS]

Answers one event of Claude Code, from standard input.

  --settings      Print the settings to paste instead
  --wait SECONDS  How long a call waits for a decision: 0 to 99999, by default {WAIT}
"""
BLOCK = 2  # Claude Code lets the call through after any other failure
RECORDERS: dict[str, Callable[[Event], Json]] = {
    "PostToolUse": calls.report,
    "PostToolUseFailure": calls.report,
    "PermissionDenied": calls.report,
    "UserPromptSubmit": turns.begin,
    "Stop": turns.stop,
    "StopFailure": turns.stop,
    "SessionEnd": turns.close,
}


def main(arguments: list[str]) -> int:
    """It does without argparse, which would add to the start of every tool call."""
    match [word for word in arguments if word != "--settings"]:
        case ["claude-code"]:
            wait = WAIT
        case ["claude-code", "--wait", seconds] if seconds.isdecimal() and len(seconds) <= 5:
            wait = int(seconds)
        case _:
            wants_help = not {"-h", "--help"}.isdisjoint(arguments)
            print(USAGE, end="", file=sys.stdout if wants_help else sys.stderr)
            return 0 if wants_help else BLOCK
    if "--settings" in arguments:
        print_settings(RECORDERS, wait)
        return 0
    return _respond(wait)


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
        return _within(wait + GRACE, lambda: calls.decide(event, wait))
    if event.name not in RECORDERS:
        return {}
    try:
        return _within(GRACE, lambda: RECORDERS[event.name](event))
    except Exception as error:  # blocking would discard a prompt or keep Claude from stopping, and guard nothing
        return {"systemMessage": f"taskagent did not record {event.name}. {_cause(error)}"}


def _within(seconds: float, work: Callable[[], Json]) -> Json:
    """A name lookup or a trickling answer can outlast any socket's time-out."""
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
