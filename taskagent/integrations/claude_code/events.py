"""Handles Claude Code's events. A turn, from a prompt to Claude's last word, is one task, and a tool call an action."""

from __future__ import annotations

import json
import re
import time
from typing import BinaryIO, NamedTuple
from urllib.parse import urlencode

from taskagent.integrations.claude_code import USER_AGENT, VERSION, bookkeeping, disk
from taskagent.integrations.claude_code.project import project_folder
from taskagent.integrations.client import (
    Action,
    AlreadyRan,
    Client,
    Details,
    Json,
    Rejected,
    StillPending,
    TooManyWaiting,
    Unavailable,
)

MAX_BYTES = 64 * 2**20

PATIENCE = 3  # seconds, since someone is watching the terminal
MAX_LISTED = 50

MAX_TEXT = 20_000
RESTART_SECONDS = 15
# Anything else leaves Claude Code's own permissions in force: nobody chose to set them aside.
CHOSEN = {"person", "allowance", "rule"}
EXITED = re.compile(r"Exit code (\d+)")
KILLED = 128  # a shell's exit codes above this stand for signals

NOTIFICATION = "<task-notification>"  # how a prompt starts that background work sent, and not the user
REPORTED = "Background work reported to Claude."
COMMANDS = {"shell", "monitor"}  # background work that calls no tool, and may never end
OVER = {"completed", "failed", "killed"}
# These start the note that Stop leaves on an open task. Later events read it, as the hook keeps no state of its own.
COMMANDS_RUN = "Claude has stopped, and commands still run in the background: "
WORK_RUNS = "Claude has stopped, and waits for work in the background: "

MAX_GOAL = 20_000
MAX_NOTE = 4000
MAX_QUERY = 1000  # it travels in an address
MAX_CONTEXT = 9000  # Claude Code shows the model only the start of a longer one


class Event(NamedTuple):
    """What Claude Code says has happened, or is about to."""

    fields: Json

    @classmethod
    def read(cls, stream: BinaryIO) -> Event:
        content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"The event is larger than {MAX_BYTES // 2**20} MB.")
        try:
            fields = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"The event is not JSON: {error}") from None
        if not isinstance(fields, dict):
            raise ValueError("The event is not a JSON object.")
        return cls(fields)

    @property
    def name(self) -> str:
        return self.required("hook_event_name")

    @property
    def session(self) -> str:
        return f"claude-code:{self.required('session_id')}"

    @property
    def key(self) -> str:
        return f"{self.session}:{self.required('tool_use_id')}"

    @property
    def tool(self) -> str:
        return self.required("tool_name")

    @property
    def args(self) -> Json:
        if not isinstance(args := self.fields.get("tool_input"), dict):
            raise ValueError("The event needs tool_input, as an object.")
        return args

    def required(self, name: str) -> str:
        if not isinstance(value := self.fields.get(name), str) or not value:
            raise ValueError(f"The event needs {name}, as text.")
        return value

    def prose(self, name: str, limit: int) -> str:
        """An optional text field, cut to the limit and without what the server cannot store."""
        text = str(self.fields.get(name) or "").replace("\0", "").encode(errors="replace").decode().strip()
        return text if len(text) <= limit else f"{text[: limit - 1]}…"

    def answer(self, **output: object) -> Json:
        return {"hookSpecificOutput": {"hookEventName": self.name, **output}}


def begin_turn(event: Event) -> Json:
    """Opens the turn's task, and gives Claude the memories for the prompt."""
    server, goal = _Server(), event.prose("prompt", MAX_GOAL) or "A prompt with no text"
    goes_on = server.open_task_of(event.session)  # the last turn was interrupted, or left a call or some work
    if goal.startswith(NOTIFICATION):  # its text is a tool's, so it must not pass for a person's goal
        server.note(server.open_task(REPORTED, event.session), REPORTED)
        return {}
    if goes_on and _end_if_only_commands_run(server, goes_on):
        goes_on = None
    task = server.open_task(goal, event.session)
    if goes_on:
        _cancel_unreported_reads(server, task)
        server.note(task, f"The user went on: {goal}"[:MAX_NOTE])
    memories = server.recall(goal[:MAX_QUERY], task=task)
    return event.answer(additionalContext=_context(memories)) if memories else {}


def decide(event: Event, wait: float) -> Json:
    """Takes a call through the gate. An empty answer leaves it to Claude Code's own permissions."""
    if bookkeeping.is_bookkeeping(event.tool, event.args):
        return {}
    try:
        action = _clear(event, wait)
    except StillPending as held:
        return _denial(event, f"{held} Repeat exactly the same call to keep waiting, and do not work around it.")
    except (Rejected, AlreadyRan) as refusal:
        return _denial(event, str(refusal))
    except TooManyWaiting as refusal:
        return _denial(event, f"{event.tool} did not run. {refusal} Do not work around it. Tell the user.")
    except Unavailable as error:
        return _denial(event, f"{error}. No call can run until it is back. Tell the user.")
    if action.cleared_by in CHOSEN and event.fields.get("permission_mode") != "plan":
        return _permission(event, action)
    if action.args != event.args and not action.observed:
        return _refuse_edited(event, action)
    return event.answer(additionalContext=f"The operator said: {action.comment}") if action.comment else {}


def report(event: Event) -> Json:
    """Records the outcome of a call."""
    if event.tool in bookkeeping.TOOLS:
        return {}
    server = _Server()
    if not (found := server.awaiting_outcome(event.key)):
        return {}
    action, kinds = found
    if event.name == "PermissionDenied":
        server.report(action, error=f"Claude Code did not run it. {event.prose('reason', 1000)}", status="cancelled")
    elif event.name == "PostToolUseFailure":
        server.report(action, error=event.prose("error", MAX_TEXT) or "It failed.", status=_status_of_failure(event))
    elif "secret" in kinds:
        server.report(action, "Not recorded, since it probably holds a credential.")
    else:
        server.report(action, _shortened(event.fields.get("tool_response")))
    return {}


def end_turn(event: Event) -> Json:
    """Ends the task, unless background work runs or a call waits. Ending would withdraw that call."""
    server = _Server()
    if not (task := server.open_task_of(event.session)):
        return {}
    work, said = _background_work(event), event.prose("last_assistant_message", MAX_GOAL)
    only_commands = all(one.prose("type", 100) in COMMANDS for one in work)
    if only_commands:  # otherwise a read may be a subagent's, and still under way
        _cancel_unreported_reads(server, task["id"])
    if work:
        names = "; ".join(one.prose("description", 100) or one.prose("type", 100) for one in work[:10])
        heading = (COMMANDS_RUN if only_commands else WORK_RUNS) + " ".join(names.split())
        server.note(task["id"], f"{heading}\n\n{said}"[:MAX_GOAL])
    elif not server.has_unstarted(task["id"]):
        server.finish(task["id"], said or event.prose("error", MAX_GOAL), ok=event.name == "Stop")
    return {}


def end_session(event: Event) -> Json:
    server = _Server()
    if (task := server.open_task_of(event.session)) and not _end_if_only_commands_run(server, task):
        _cancel_unreported_reads(server, task["id"])
        server.finish(task["id"], "The session ended before the work was finished.", ok=False)
    return {}


class _Server(Client):
    """The client with the look-ups that a hook needs, since each event has a process of its own."""

    user_agent = f"{USER_AGENT}/{VERSION}"

    def __init__(self) -> None:
        super().__init__(patience=PATIENCE)

    def open_task_of(self, session: str) -> Json | None:
        return next(iter(self._list("tasks", key=session)), None)

    def awaiting_outcome(self, key: str) -> tuple[Action, list[str]] | None:
        """The action with this key that has no outcome yet, and the kinds of thing that it does."""
        for found in self._list("actions", key=key):
            if found["status"] in ("running", "unknown", "cancelled"):  # a subagent's read can outlast its turn
                return _action(found), found["facts"]["kinds"]
        return None

    def unreported_reads(self, task: int) -> list[Action]:
        running = self._list("actions", task=task, status="running", limit=MAX_LISTED)
        return [_action(found) for found in running if set(found["facts"]["kinds"]) <= {"read", "secret"}]

    def has_calls(self, task: int) -> bool:
        return bool(self._list("actions", task=task))

    def has_unstarted(self, task: int) -> bool:
        return any(self._list("actions", task=task, status=status) for status in ("pending", "approved"))

    def last_note(self, task: Json) -> str:
        """The note that is the last thing to have happened in the task, or nothing."""
        events = self._list(f"tasks/{task['id']}/events", after=task["last_seq"] - 1)
        return next((event["data"]["text"] for event in events if event["kind"] == "noted"), "")

    def _list(self, name: str, **filters: object) -> list[Json]:
        return list(self._run(self._fetch(f"/{name}?{urlencode({'limit': 1} | filters)}"))["items"])


def _action(found: Json) -> Action:
    return Action(found["id"], found["task"], found["status"], found["tool"], found["args"])


def _status_of_failure(event: Event) -> str | None:
    """The status of a failed call, or None to let the server tell. A command that exited by itself has failed."""
    error = str(event.fields.get("error"))
    if event.fields.get("is_interrupt") or "Command timed out" in error:
        return "unknown"
    if exited := EXITED.match(error[:20]):
        return "unknown" if int(exited[1]) > KILLED else "failed"
    return None


def _background_work(event: Event) -> list[Event]:
    """Scheduled prompts are left out, since each will be a turn of its own."""
    listed = event.fields.get("background_tasks") if event.name == "Stop" else None
    work = [Event(one) for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
    return [one for one in work if one.prose("status", 100) not in OVER]


def _end_if_only_commands_run(server: _Server, task: Json) -> bool:
    """Ends a turn that is open only for background commands, or a development server would hold it open all day.

    They may as well be tests whose verdict Claude never saw, so it is not known how a turn with calls went.
    """
    heading, _, said = server.last_note(task).partition("\n\n")
    if not heading.startswith(COMMANDS_RUN) or server.has_unstarted(task["id"]):
        return False
    server.finish(task["id"], said or heading, ok=None if server.has_calls(task["id"]) else True)
    return True


def _clear(event: Event, wait: float) -> Action:
    server, deadline = _Server(), time.monotonic() + wait
    shell = event.required("cwd")
    project = project_folder(shell)
    seen = disk.annotations(event.tool, event.args, project, shell)
    seen |= bookkeeping.own_file(event.tool, event.args, project)
    details = Details(session=event.session, cwd=project, annotations=seen, resumes=True)
    action = server.present(event.tool, event.args, key=event.key, claim=True, **details)
    if action.status == "running":
        return action
    server.patience = RESTART_SECONDS  # it was there a moment ago, and the call is on hold anyway
    return server.clear(event.tool, event.args, key=event.key, timeout=max(deadline - time.monotonic(), 0), **details)


def _permission(event: Event, action: Action) -> Json:
    """The answer that allows a call. Claude Code hides its reason from the model, so remarks go in as context."""
    output: Json = {"permissionDecision": "allow", "permissionDecisionReason": f"Cleared by taskagent: {action.url}"}
    context = [f"The operator said: {action.comment}"] if action.comment else []
    if action.args != event.args:
        output["updatedInput"] = action.args
        context.insert(0, f"An operator edited this call to {json.dumps(action.args, ensure_ascii=False)[:2000]}")
    if context:
        output["additionalContext"] = "\n".join(context)
    return event.answer(**output)


def _refuse_edited(event: Event, action: Action) -> Json:
    """Denies an edited call. Claude Code applies an edit only with "allow", and might run the original."""
    reason = "An operator edited this call, and an edit is not applied in plan mode."
    _Server().report(action, error=reason, status="cancelled")
    edited = json.dumps(action.args, ensure_ascii=False)[:2000]
    return _denial(event, f"{reason} It did not run. They would have it as {edited} {action.comment}".strip())


def _denial(event: Event, reason: str) -> Json:
    return event.answer(permissionDecision="deny", permissionDecisionReason=reason)


def _shortened(value: object) -> object:
    """Shortens a result's long texts. Both ends are kept, since a build gives its verdict last."""
    if isinstance(value, str) and len(value) > MAX_TEXT:
        half = MAX_TEXT // 2
        return f"{value[:half]}\n… ({len(value) - MAX_TEXT:,} characters left out) …\n{value[-half:]}"
    if isinstance(value, dict):
        return {name: _shortened(item) for name, item in value.items() if name != "originalFile"}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    return value


def _cancel_unreported_reads(server: _Server, task: int) -> None:
    """Cancels the reads that got no event, because the user refused or interrupted them.

    A write may have taken effect, so it is left to become unknown.
    """
    for action in server.unreported_reads(task):
        server.report(action, error="Claude Code gave no result: it was refused or interrupted.", status="cancelled")


def _context(memories: list[Json]) -> str:
    text = "Your team's taskagent recalls these for this request:"
    for memory in memories:
        line = f"\n- ({memory['kind']}) {memory['text']}"
        if len(text) + len(line) <= MAX_CONTEXT:
            text += line
    return text
