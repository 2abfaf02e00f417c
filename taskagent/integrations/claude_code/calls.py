"""A tool call: its decision before it runs, and its outcome after."""

import json
import re
import time

from taskagent.integrations.claude_code.disk import annotations
from taskagent.integrations.claude_code.event import Event
from taskagent.integrations.claude_code.server import Server
from taskagent.integrations.client import Action, AlreadyRan, Details, Json, Rejected, StillPending, Unavailable

MAX_TEXT = 20_000
RESTART_SECONDS = 15
# Anything else leaves Claude Code's own permissions in force: nobody chose to set them aside.
CHOSEN = {"person", "allowance", "rule"}
EXITED = re.compile(r"Exit code (\d+)")
KILLED = 128  # a shell's exit codes above this stand for signals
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
    if action.cleared_by in CHOSEN and event.fields.get("permission_mode") != "plan":
        return _permission(event, action)
    if action.args != event.args and not action.observed:
        return _refuse_edited(event, action)
    return event.answer(additionalContext=f"The operator said: {action.comment}") if action.comment else {}


def report(event: Event) -> Json:
    if _is_bookkeeping(event):
        return {}
    server = Server()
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


def _status_of_failure(event: Event) -> str | None:
    """A command that came to its own end has answered, whatever it printed. Other errors are left to the server."""
    error = str(event.fields.get("error"))
    if event.fields.get("is_interrupt") or "Command timed out" in error:
        return "unknown"
    if exited := EXITED.match(error[:20]):
        return "unknown" if int(exited[1]) > KILLED else "failed"
    return None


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


def _refuse_edited(event: Event, action: Action) -> Json:
    """An edit is only sure to be applied beside "allow". Saying nothing might run the call as it was."""
    reason = "An operator edited this call, and an edit is not applied in plan mode."
    Server().report(action, error=reason, status="cancelled")
    edited = json.dumps(action.args, ensure_ascii=False)[:2000]
    return _denial(event, f"{reason} It did not run. They would have it as {edited} {action.comment}".strip())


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
