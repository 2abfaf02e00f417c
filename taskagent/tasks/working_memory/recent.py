"""A task's settled steps, as a model or a skill is told of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from approvals.arguments import changes
from approvals.models import Action
from taskagent.tasks.models import Event, Task
from taskagent.tasks.models.step import StepQuerySet, call_id
from taskagent.tasks.working_memory import images
from taskagent.tasks.working_memory.sizes import Sizes
from taskagent.tasks.working_memory.text import as_data, as_json, compact, cut, size_of
from taskagent.tasks.working_memory.variables import READ_VARIABLE, as_text
from taskagent.tools.images.pictures import from_stored
from taskagent.tools.llm.conversation import ToolCall, Turn

CALL_SIZE = 60  # what a call and its result take beside their own text
Kind = Event.Kind
DECISIONS = (Kind.EDITED, Kind.APPROVED, Kind.TAKEN_BACK, Kind.REJECTED, Kind.ANSWERED)


class PastStep(NamedTuple):
    """A step with its action and revisions, as a plain row. Model instances take three times as long to load."""

    pk: int
    number: int
    turn: int
    given: Any
    images: Any
    action_id: int
    tool: str
    reason: str
    status: str
    result: Any
    error: str
    comment: str
    decided_at: datetime | None
    fingerprint: str
    args: dict[str, Any]
    first_args: dict[str, Any]  # before any edit
    reply_text: str
    exchange: str


COLUMNS = (
    *PastStep._fields[:6],
    *(f"action__{name}" for name in PastStep._fields[6:13]),
    *(f"action__revisions__{name}" for name in ("fingerprint", "args")),
)
PastTurn = Sequence[PastStep]  # one reply's steps, all of them settled


class Decided(NamedTuple):
    """What one person did about a step."""

    kind: str
    by: str
    comment: str
    answer: str

    @property
    def is_plain_approval(self) -> bool:
        return self.kind == Kind.APPROVED and not self.comment


Decisions = Mapping[int, Sequence[Decided]]  # by the step's id


def past_steps(steps: StepQuerySet) -> list[PastStep]:
    """In order, with one query. A rerun has its original's number, and stands in for it in that one's reply."""
    rows = steps.values_list(*COLUMNS, "reply_text", "exchange", "action__revisions__number").order_by()
    first_args, replies, by_number = dict[int, Any](), dict[int, tuple[str, str]](), {}
    for *row, args, text, exchange, _ in sorted(rows, key=lambda row: (row[1], row[0], row[-1])):
        reply = replies.setdefault(row[1], (text, exchange))
        by_number[row[1]] = PastStep._make([*row, args, first_args.setdefault(row[0], args), *reply])
    return list(by_number.values())


def turns_after(task: Task, number: int) -> list[PastTurn]:
    return in_turns(past_steps(task.history().filter(number__gt=number)))


def in_turns(steps: Iterable[PastStep]) -> list[PastTurn]:
    return [list(group) for _, group in groupby(steps, key=lambda step: step.turn)]


def decisions_on(steps: Iterable[PastStep]) -> Decisions:
    """From the journal, since an action's own comment may be a rule's."""
    decisions: dict[int, list[Decided]] = defaultdict(list)
    if decided := {step.pk: step for step in steps if step.decided_at}:
        events = Event.objects.filter(step__in=decided, kind__in=DECISIONS, actor__isnull=False)
        for step_id, kind, by, data in events.values_list("step", "kind", "actor__name", "data"):
            if kind == Kind.TAKEN_BACK:  # an edit stays in the call, but all that was said with the votes has lapsed
                decisions[step_id] = [one._replace(comment="") for one in decisions[step_id] if one.kind == Kind.EDITED]
                continue
            step = decided[step_id]  # it has the last words as written, where the journal masks more
            words = {Kind.REJECTED: {"comment": step.comment}, Kind.ANSWERED: step.result}.get(Kind(kind), data)
            decisions[step_id].append(Decided(kind, by, words.get("comment", ""), words.get("answer", "")))
    return decisions


def clip(value: Any, room: int) -> str:
    text = as_text(value)
    return text if len(text) <= room else f"{text[:room]}[… {len(text) - room:,} more characters are not shown]"


def as_told(steps: PastTurn, decisions: Decisions, sizes: Sizes, room: int) -> Turn:
    """A turn from its stored steps, without people's words. If it is larger than `room`, its calls share that."""
    turn, room = _turn(steps, decisions, sizes, sizes.result()), room - images_in(steps, sizes).size
    return turn if turn_size(turn) <= room else _turn(steps, decisions, sizes, room // (3 * len(steps)))


def images_in(steps: PastTurn, sizes: Sizes) -> images.Showing:
    return images.Showing.of((picture for step in steps for picture in from_stored(step.images)), sizes)


def turn_size(turn: Turn) -> int:
    return reply_size(turn.text, [call for call, _ in turn.outcomes]) + results_size(turn)


def reply_size(text: str, calls: Iterable[ToolCall]) -> int:
    return size_of(text) + sum(size_of(call.tool + as_text(call.args) + call.reason) for call in calls)


def results_size(turn: Turn) -> int:
    return size_of(turn.said) + sum(CALL_SIZE + size_of(outcome) for _, outcome in turn.outcomes)


def outcome_of(step: PastStep, decisions: Decisions, room: int) -> str:
    """What happened, with none of a person's words."""
    kinds = {one.kind for one in decisions.get(step.pk, ())}
    match step.status:
        case Action.Status.SUCCEEDED if Kind.ANSWERED in kinds:
            ending = "A person answered."
        case Action.Status.SUCCEEDED:
            ending = cut(as_data(compact(step.result)), room)
        case Action.Status.FAILED:
            ending = f"The call failed: {cut(as_data(step.error), room)}"
        case Action.Status.REJECTED if Kind.REJECTED in kinds:
            ending = "The call was rejected by a person, and did not run."
        case Action.Status.PENDING:
            ending = "The call waits for a person's decision, and has not run."
        case Action.Status.QUEUED | Action.Status.APPROVED | Action.Status.RUNNING:
            ending = "The call has no outcome yet."
        case _:
            ending = f"The call was {step.status}, and did not run. Reason: {step.comment or 'none was given.'}"
    return f"A person edited the call first.\n\n{ending}" if Kind.EDITED in kinds else ending


def peoples_words(steps: PastTurn, decisions: Decisions, room: int) -> list[str]:
    """A line for each thing that a person said or changed in one reply's calls."""
    lines = []
    for step in steps:
        place = f", call {step.number - step.turn + 1} of that reply" if len(steps) > 1 else ""
        said = [one for one in decisions.get(step.pk, ()) if not one.is_plain_approval]
        lines += in_words(step, said, room, about=f"step {step.number} ({as_json(step.tool)[1:-1]}{place})")
    return lines


def in_words(step: PastStep, decisions: Sequence[Decided], room: int, about: str = "it") -> list[str]:
    """Each says who did what. An edit's comment is also its author's approval's, and is given once."""
    lines, heard = [], set()
    last_edit = max((at for at, one in enumerate(decisions) if one.kind == Kind.EDITED), default=None)
    for at, one in enumerate(decisions):
        if one.comment and (one.by, one.comment) in heard and one.kind == Kind.APPROVED:
            continue
        heard.add((one.by, one.comment))
        answer = f" with {as_json(one.answer)}" if one.answer else ""
        comment = f", saying {as_json(one.comment)}" if one.comment else ""
        edits = f" What changed: {cut(as_json(changes(step.first_args, step.args)), room)}" if at == last_edit else ""
        lines.append(f"{one.by} {one.kind} {about}{answer}{comment}.{edits}")
    return lines


def _turn(steps: PastTurn, decisions: Decisions, sizes: Sizes, most: int) -> Turn:
    outcomes, pictures = [], iter(images_in(steps, sizes).pictures)
    for step in steps:
        place = 0 if step.tool == READ_VARIABLE else step.number - step.turn  # a page is made to fit
        lines = [images.in_words(next(pictures)) for _ in step.images or ()]
        outcome = "\n".join([outcome_of(step, decisions, min(sizes.result(place), most)), *lines])
        outcomes.append((_call(step, most // 3), outcome))
    return Turn(cut(steps[0].reply_text or steps[0].reason, sizes.result() // 3), outcomes)


def _call(step: PastStep, room: int) -> ToolCall:
    given = step.given or step.first_args
    args = {
        name: value if size_of(text := as_text(value)) <= room else cut(text, room) for name, value in given.items()
    }
    if size_of(text := as_text(args)) > 4 * room + 200:
        args = {"cut_short": cut(text, room)}
    return ToolCall(call_id(step.number), step.tool, args, cut(step.reason, room // 4))
