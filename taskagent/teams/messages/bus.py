"""Puts messages on a team's bus. The parent is locked first, and then each recipient."""

from django.db.models import Q, QuerySet

from approvals.masking import masked
from approvals.values import storable
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import resume
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.teams.messages.roster import Seat
from taskagent.teams.messages.round_trips import begins_one_too_many
from taskagent.teams.models import Message, Subtask
from taskagent.teams.plan.talk import WAIT
from taskagent.tools.errors import LocalError

TYPES = {"request": say("request"), "response": say("response"), "notice": say("notice"), "approval": say("approval")}
SPENT = "The team has sent all the messages that it may. Finish now, with what you have."


def send(seat: Seat, step_id: int, recipient: str, kind: str, body: str) -> Message:
    """A member's message. The same step gives the same message, however often it is run."""
    with changing(seat.subtask.parent_id) as parent:
        if sent := parent.messages.filter(sent_in=step_id).first():
            return sent
        message = Message(sender=seat.address, recipient=recipient, type=kind, body=body, sent_in_id=step_id)
        earlier = list(between(parent, message.sender, recipient))
        _require_open(parent, seat, recipient, earlier)
        message.is_held = begins_one_too_many(earlier, message)
        message.awaits_answer = message.is_held or (recipient, kind) == (Message.LEAD, Message.Type.REQUEST)
        post(parent, message)
        if is_spent(parent):
            announce(parent, Message.EVERYONE, SPENT)
        if message.awaits_answer or seat.team.until:
            parent.nudges += 1  # or it could park on what it saw before this message
            resume(parent)
    return message


def announce(parent: Task, recipient: str, body: str) -> None:
    post(parent, Message(sender=Message.RUNTIME, recipient=recipient, type=Message.Type.NOTICE, body=body))


def post(parent: Task, message: Message) -> None:
    message.task, message.body = parent, masked(storable(message.body))
    message.save()
    values = {"type": TYPES[message.type], "sender": message.sender, "recipient": message.recipient}
    if message.is_held:
        summary = say("The {type} from {sender} to {recipient} was not delivered: {body}", body=message.body, **values)
    else:
        summary = say("The {type} from {sender} to {recipient}: {body}", body=message.body, **values)
    record(parent, Kind.MESSAGE, summary, message=message.pk, is_held=message.is_held, **message.as_json())
    if not message.is_held:
        _wake_recipients(parent, message)


def between(parent: Task, one: str, other: str) -> QuerySet[Message]:
    return parent.messages.filter(Q(sender=one, recipient=other) | Q(sender=other, recipient=one))


def is_spent(parent: Task) -> bool:
    return parent.messages.exclude(sent_in=None).count() >= parent.team_run.version.definition.max_messages


def _require_open(parent: Task, seat: Seat, recipient: str, earlier: list[Message]) -> None:
    if parent.has_ended:
        raise LocalError("The team’s task has ended.")
    if is_spent(parent):
        raise LocalError(SPENT)
    if recipient not in seat.recipients:
        raise LocalError(
            f"You cannot write to {recipient}. You can write to: {', '.join(seat.recipients) or 'nobody'}."
        )
    if recipient in seat.peers and seat.peers[recipient].is_settled:
        raise LocalError(f"{recipient} has finished, and reads no more messages.")
    if any(one.is_held and one.awaits_answer for one in earlier):
        raise LocalError(f"Your disagreement with {recipient} awaits a ruling. Call {WAIT} to get it.")


def _wake_recipients(parent: Task, message: Message) -> None:
    """A member looks for messages under its own lock, so it either sees this one or is parked by now."""
    running = parent.subtasks.filter(state=Subtask.State.RUNNING).defer("contract", "result").order_by("child")
    for subtask in running:
        if subtask.child_id and message.recipient in (str(subtask), Message.EVERYONE):
            with changing(subtask.child_id) as member:
                if message.is_ruling and not member.has_ended:
                    member.nudges += 1  # a move that it is working out has not heard this
                    record(
                        member,
                        Kind.MESSAGE,
                        say("A ruling from the {sender}: {body}", sender=message.sender, body=message.body),
                        **message.as_json(),
                    )
                if member.steps.filter(is_open=True, action__tool=WAIT).exists():
                    resume(member)
