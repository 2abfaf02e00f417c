"""One attempt to take a call through the gate, run it and report its outcome. It blocks, so threads run it."""

import json
import logging
import threading
from copy import copy
from dataclasses import dataclass
from typing import Any

from taskagent.integrations.client import Action, AlreadyRan, Client, GateError, Refused, Rejected, Unavailable
from taskagent.integrations.gateway import answers
from taskagent.integrations.gateway.answers import Answer
from taskagent.integrations.gateway.upstream import UpstreamTool
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.mcp.content import complaint_in, said_in

REPORT_SECONDS = 3600  # by then the server has marked the action unknown

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Call:
    tool: UpstreamTool
    args: dict[str, Any]
    session: str  # empty for a caller that has none
    key: str


def attempt(client: Client, call: Call) -> Answer:
    """The call's last word. Raises StillPending or Unavailable if another attempt may get further."""
    try:
        action = _clear(client, call)
    except Rejected as rejection:
        return answers.failure(str(rejection))
    except Refused as refusal:
        return answers.failure(f"The call did not run: taskagent refused it. {refusal}")
    except AlreadyRan as earlier:
        return _earlier_outcome(earlier.action)
    answer = _run(client, call.tool, action)
    was_edited = action.revision > 1 and action.args != call.args
    return answers.with_notice(answer, answers.edit_notice(action)) if was_edited else answer


def _clear(client: Client, call: Call) -> Action:
    listed = call.tool.listed
    return client.clear(
        call.tool.name,
        call.args,
        key=call.key,
        session=call.session,
        resumes=bool(call.session),
        may_be_retry=True,  # MCP never confirms that an answer arrived
        timeout=0,
        description=listed.get("description") or listed.get("title") or "",
        annotations=listed.get("annotations"),
        schema=listed["inputSchema"],
    )


def _earlier_outcome(action: Action) -> Answer:
    if action.status == "succeeded":
        return answers.success(f"This call already ran. Its result: {json.dumps(action.result, ensure_ascii=False)}")
    outcome = action.error or "Its outcome is not known, so check before you repeat it."
    return answers.failure(f"This call was already started, and was not run again. {outcome}")


def _run(client: Client, tool: UpstreamTool, action: Action) -> Answer:
    try:
        answer = tool.run(action.args)
        outcome = _outcome(tool, answer)
    except NoAnswer as error:
        answer = answers.failure(f"{error} The call may have taken effect, so check before you repeat it.")
        outcome = {"error": str(error), "status": "unknown"}
    except ToolError as error:
        answer = answers.failure(str(error))
        outcome = _outcome(tool, answer)
    if not _report(client, action, outcome):
        patient = copy(client)
        patient.patience = REPORT_SECONDS
        threading.Thread(target=_report, args=[patient, action, outcome], daemon=True).start()
    return answer


def _outcome(tool: UpstreamTool, answer: Answer) -> dict[str, Any]:
    """As the timeline keeps it: without the server's credentials, and with files only named by their kind."""
    scrub = tool.link.server.scrub
    if answer.get("isError"):
        return {"error": scrub(complaint_in(answer)), "status": "failed"}
    if (said := said_in(answer)) == "":
        said = ", ".join(f"({block['type']})" for block in answer["content"])
    if isinstance(said, str):
        return {"result": scrub(said)}
    text = scrub(json.dumps(said, ensure_ascii=False))
    try:
        return {"result": json.loads(text, parse_constant=str)}
    except (ValueError, RecursionError):
        return {"result": text}


def _report(client: Client, action: Action, outcome: dict[str, Any]) -> bool:
    """False if it is worth trying again. The call has happened, so its answer goes to the model either way."""
    try:
        client.report(action, **outcome)
    except GateError as error:
        logger.warning("The outcome of %s is not recorded: %s", action.url, error)
        return not isinstance(error, Unavailable)
    return True
