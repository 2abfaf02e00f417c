"""A turn, from a prompt to Claude's last word, is one task."""

from taskagent.integrations.claude_code.event import Event
from taskagent.integrations.claude_code.server import Server
from taskagent.integrations.client import Json

MAX_GOAL = 20_000
MAX_NOTE = 4000
MAX_QUERY = 1000  # it travels in an address
MAX_CONTEXT = 9000  # Claude Code shows the model only the start of a longer one


def begin(event: Event) -> Json:
    server, goal = Server(), event.prose("prompt", MAX_GOAL) or "A prompt with no text"
    goes_on = server.open_task_of(event.session)  # the last turn was interrupted, or left a call waiting
    task = server.open_task(goal, event.session)
    if goes_on:
        _call_off_reads(server, task)
        server.note(task, f"The user went on: {goal}"[:MAX_NOTE])
    memories = server.recall(goal[:MAX_QUERY], task=task)
    return event.answer(additionalContext=_context(memories)) if memories else {}


def stop(event: Event) -> Json:
    """Ending the task would withdraw a waiting call, which the next turn may want to retry."""
    server = Server()
    if not (task := server.open_task_of(event.session)):
        return {}
    _call_off_reads(server, task["id"])
    if not server.has_unstarted(task["id"]):
        result = event.prose("last_assistant_message", MAX_GOAL) or event.prose("error", MAX_GOAL)
        server.finish(task["id"], result, ok=event.name == "Stop")
    return {}


def close(event: Event) -> Json:
    server = Server()
    if task := server.open_task_of(event.session):
        _call_off_reads(server, task["id"])
        server.finish(task["id"], "The session ended before the work was finished.", ok=False)
    return {}


def _call_off_reads(server: Server, task: int) -> None:
    """No event tells of a call that was refused at Claude Code's own prompt, or of one that the user interrupted.

    Either way a read gave nothing. A write may have taken effect, so it is left to become unknown.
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
