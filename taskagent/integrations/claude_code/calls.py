"""A tool call: its decision before it runs, and its outcome after."""

import json
import time

from taskagent.integrations.claude_code.disk import annotations
from taskagent.integrations.claude_code.event import Event
from taskagent.integrations.claude_code.server import Server
from taskagent.integrations.client import Action, AlreadyRan, Details, Json, Rejected, StillPending, Unavailable

MAX_TEXT = 20_000
RESTART_SECONDS = 15
# These touch only Claude Code's own state. A subagent's calls come to the hook one by one.
BOOKKEEPING = {
    *("TodoWrite", "TodoRead", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop"),
    *("BashOutput", "KillShell", "KillBash", "EnterPlanMode", "ExitPlanMode", "AskUserQuestion", "ToolSearch"),
    *("Agent", "Task", "CronList", "ListMcpResourcesTool"),
}


def decide(event: Event, wait: float) -> Json:
    """An empty answer leaves the call to Claude Code's own permissions."""
    if _is_bookkeeping(event):
        return {}
    try:
        action = _clear(event, wait)
    except StillPending as held:
        return _denial(event, f"{held} Repeat exactly the same call to keep waiting, and do not work around it.")
    except (Rejected, AlreadyRan) as refusal:
        return _denial(event, str(refusal))
    except Unavailable as error:
        return _denial(event, f"{error}. No call can run until it is back. Tell the user.")
    return {} if action.observed else _permission(event, action)


def report(event: Event) -> Json:
    if _is_bookkeeping(event):
        return {}
    server = Server()
    if not (found := server.awaiting_outcome(event.key)):
        return {}
    action, kinds = found
    if event.name != "PostToolUse":
        server.report(action, error=event.prose("error", MAX_TEXT) or event.prose("reason", MAX_TEXT) or "It failed.")
    elif "secret" in kinds:
        server.report(action, "Not recorded, since it probably holds a credential.")
    else:
        server.report(action, _shortened(event.fields.get("tool_response")))
    return {}


def _is_bookkeeping(event: Event) -> bool:
    return event.tool in BOOKKEEPING and event.args.get("isolation") != "remote"  # no hook of ours runs there


def _clear(event: Event, wait: float) -> Action:
    server, cwd, deadline = Server(), event.required("cwd"), time.monotonic() + wait
    details = Details(
        session=event.session, cwd=cwd, annotations=annotations(event.tool, event.args, cwd), resumes=True
    )
    action = server.present(event.tool, event.args, key=event.key, claim=True, **details)
    if action.status == "running":
        return action
    server.patience = RESTART_SECONDS  # it was there a moment ago, and the call is on hold anyway
    return server.clear(event.tool, event.args, key=event.key, timeout=max(deadline - time.monotonic(), 0), **details)


def _permission(event: Event, action: Action) -> Json:
    """Claude Code keeps the reason for an allowed call from the model, so what it should learn goes in as context."""
    output: Json = {"permissionDecision": "allow", "permissionDecisionReason": f"Cleared by taskagent: {action.url}"}
    context = [f"The operator said: {action.comment}"] if action.comment else []
    if action.args != event.args:
        output["updatedInput"] = action.args
        context.insert(0, f"An operator edited this call to {json.dumps(action.args, ensure_ascii=False)[:2000]}")
    if context:
        output["additionalContext"] = "\n".join(context)
    return event.answer(**output)


def _denial(event: Event, reason: str) -> Json:
    return event.answer(permissionDecision="deny", permissionDecisionReason=reason)


def _shortened(value: object) -> object:
    """Keeps the shape of a result, and both ends of a long text, since a build gives its verdict last."""
    match value:
        case str() if len(value) > MAX_TEXT:
            half = MAX_TEXT // 2
            return f"{value[:half]}\n… ({len(value) - MAX_TEXT:,} characters left out) …\n{value[-half:]}"
        case dict():
            return {name: _shortened(item) for name, item in value.items() if name != "originalFile"}
        case list():
            return [_shortened(item) for item in value]
    return value
