"""How long a pair has gone back and forth without agreeing."""

from collections.abc import Iterable

from taskagent.teams.models import Message

MAX_ROUND_TRIPS = 3


def begins_one_too_many(earlier: Iterable[Message], new: Message) -> bool:
    """`earlier` is all that the pair have sent each other, oldest first."""
    turns: list[str] = []
    for message in [*earlier, new]:
        if message.is_held or _agrees(message, turns):
            turns = []
        elif turns[-1:] != [message.sender]:
            turns.append(message.sender)
    return len(turns) > 2 * MAX_ROUND_TRIPS


def _agrees(message: Message, turns: list[str]) -> bool:
    """Nobody can end a dispute by approving their own last word."""
    return message.type == Message.Type.APPROVAL and turns[-1:] == [message.recipient]
