"""A member's tools for the bus. They touch nothing outside the team's task, so they count as reads."""

from typing import Any

from approvals.analysis import Facts, Kind
from taskagent.tasks.models import Task
from taskagent.teams.messages import bus, mailbox
from taskagent.teams.messages.roster import Seat
from taskagent.teams.messages.round_trips import MAX_ROUND_TRIPS
from taskagent.teams.models import Message
from taskagent.teams.plan import talk
from taskagent.tools.builtin.schema import arguments, field
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.tool import Args, Grant, Inspection, Tool

ADDRESS = {"minLength": 1, "maxLength": 120}
TYPE = field("string", "Type", "An approval says that you agree.", enum=Message.Type.values)
BODY = field("string", "Body", "What you have to say.", pattern=r"\S", maxLength=Message.MAX_BODY)
HELD = (
    f"After {MAX_ROUND_TRIPS} round trips without agreement, the matter has been passed on for a ruling. "
    f"Call {talk.WAIT} to get it."
)


class BusTool(Tool):
    stays_in_task = True

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        return Inspection(Facts.of(Kind.READ))


class SendMessage(BusTool):
    name = talk.SEND
    description = "Sends a short message to another member of your team. A notice can go to everyone."
    schema = arguments(
        "recipient",
        "type",
        "body",
        recipient=field("string", "Recipient", "A member's address, or everyone.", **ADDRESS),
        type=TYPE,
        body=BODY,
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        if args["recipient"] == Message.EVERYONE and args["type"] != Message.Type.NOTICE:
            raise ToolError("Only a notice can go to everyone.")
        return super().inspect(args, folder)

    def run(self, args: Args, grant: Grant) -> Any:
        return _send(grant, args["recipient"], args)


class WriteToLead(BusTool):
    name = talk.TO_LEAD
    description = f"Writes to your team's lead. A request gets an answer, which {talk.WAIT} gives you."
    schema = arguments("type", "body", type=TYPE, body=BODY)

    def run(self, args: Args, grant: Grant) -> Any:
        return _send(grant, Message.LEAD, args)


class WaitForMessage(BusTool):
    name = talk.WAIT
    description = "Gives your oldest unread message, and waits if there is none."
    schema = arguments(sender=field("string", "Sender", "Leaves other members' messages for later.", **ADDRESS))

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        if (sender := args.get("sender")) and sender not in [*Seat.of(folder.task_id).peers, *mailbox.AUTHORITIES]:
            raise ToolError(f"Nobody named {sender} can write to you.")
        return super().inspect(args, folder)

    def run(self, args: Args, grant: Grant) -> Any:
        return mailbox.receive(grant.folder.task_id, grant.step_id, args.get("sender", ""))


TOOLS = {tool.name: tool for tool in (SendMessage(), WriteToLead(), WaitForMessage())}


def tools_of(member: Task) -> list[Tool]:
    return [TOOLS[name] for name in Seat.of(member.pk).tools]


def _send(grant: Grant, recipient: str, args: Args) -> dict[str, Any]:
    message = bus.send(Seat.of(grant.folder.task_id), grant.step_id, recipient, args["type"], args["body"])
    return {"delivered": False, "why": HELD} if message.is_held else {"delivered": True}
