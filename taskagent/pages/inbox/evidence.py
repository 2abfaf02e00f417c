"""Looks up what a call's sources point at: a person's words, a memory, and the records in earlier results."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

from django.db.models.functions import Length

from approvals.masking import masked, secrets_in
from approvals.models import Revision
from approvals.scrutiny import Scrutiny
from approvals.sources.results import Piece, pieces_of
from approvals.sources.sightings import MAX_PIECES
from approvals.sources.source import Origin, Shape, Source
from approvals.sources.values import plain_values
from memory.models import Memory, SkillVersion
from taskagent.accounts.models import Account
from taskagent.pages.inbox import excerpts
from taskagent.pages.inbox.excerpts import Field, Quotation, Sought
from taskagent.tasks.engine.gate.propose import propose_again
from taskagent.tasks.engine.gate.sources import sources_of
from taskagent.tasks.models import Event, Step, Task, Variable
from taskagent.tasks.working_memory.variables import is_set_aside

MAX_RECORDS = 4
MAX_STEPS = 6  # whose results are read for one card
NOT_SAID = ("action", "tool", "before", "changed", "revision", "remember", "concerns")  # in a person's event


@dataclass
class Result:
    """An earlier step, and what it returned."""

    step: Step
    pieces: Sequence[Piece] = ()
    is_purged: bool = False
    is_unread: bool = False  # it is larger than a card may wait for

    @cached_property
    def first_event(self) -> int | None:
        return self.step.events.values_list("seq", flat=True).first()

    @cached_property
    def echoes(self) -> tuple[str, ...]:
        return secrets_in(self.step.action.revision.exact.args)

    @property
    def subject(self) -> str:
        """The tables that it read, or else its tool."""
        tables = masked(self.step.action.revision.facts["tables"])
        return ", ".join(tables[:3]) or self.step.action.tool


@dataclass
class Extract:
    """What one result says about a value."""

    result: Result
    name: str = ""  # of the field that has the value
    all_fields: Sequence[Field] = ()  # of the record that has that field
    quotation: Quotation | None = None

    @cached_property
    def fields(self) -> list[Field]:
        return excerpts.telling(self.all_fields)

    @property
    def more(self) -> int:
        return len(self.all_fields) - len(self.fields)

    def is_same_record(self, other: "Extract") -> bool:
        own, others = ({one[:2] for one in extract.all_fields} for extract in (self, other))
        return own <= others and (bool(own) or self.result is other.result)


@dataclass
class Statement:
    """Words that a task was given."""

    quotation: Quotation | None = None
    by: Account | None = None
    event: Event | None = None
    memory: Memory | None = None
    is_edit: bool = False


@dataclass
class Evidence:
    step: Step
    revision: Revision
    room: float = float("inf")  # bytes of variables that may still be read
    _results: dict[tuple[int, int], Result | None] = field(default_factory=dict)

    def statement(self, source: Source) -> Statement | None:
        """For a value from the goal, a person or a memory. None if that has been purged or erased."""
        if source.memory:
            memory = Memory.objects.filter(pk=source.memory).first()
            return Statement(self._quoted(source, [memory.text]), memory=memory) if memory else None
        if not (task := Task.objects.filter(pk=source.task or self.step.task_id).first()):
            return None
        if source.event:
            event = task.events.select_related("actor").filter(seq=source.event).first()
            return self._said_in(event, source) if event else None
        if source.origin == Origin.PERSON and (editor := self._editor_of(source)):
            return Statement(by=editor, is_edit=True)
        quotation = self._quoted(source, _given_to(task, source.origin))
        return Statement(quotation if source.origin == Origin.GOAL or (quotation and quotation.value) else None)

    def origin(self, source: Source) -> Extract | None:
        """Where the value was first seen, if that is in a result which is still there."""
        if source.origin not in (Origin.FIELD, Origin.TEXT) or source.step is None:
            return None
        return self._extract(source, source.task, source.step, source.place, is_prose=source.origin == Origin.TEXT)

    def record(self, source: Source) -> Extract | None:
        """The record that an id names."""
        return source.record and self._extract(source, *source.record, is_prose=False)

    def records(self, sources: Sequence[Source]) -> list[tuple[Source, Extract]]:
        """The records that these values name, and then those that led to them: an order, then the ticket about it."""
        found: list[tuple[Source, Extract]] = []
        for source, extract in islice(self._chain(sources), 10 * MAX_RECORDS):
            is_telling = len(extract.all_fields) > 1 or extract.result.is_unread
            if is_telling and not any(extract.is_same_record(other) for _source, other in found):
                found.append((source, extract))
            if len(found) == MAX_RECORDS or len(self._results) >= MAX_STEPS:
                break
        return found

    def _chain(self, sources: Sequence[Source]) -> Iterator[tuple[Source, Extract]]:
        """Breadth first, from each value to the call that returned it, and on to that call's own values."""
        level, followed = [(source, source) for source in sources], set()
        while level:
            steps = []
            for look_up in (self.record, self.origin):
                for start, source in level:
                    if extract := look_up(source):
                        steps.append((start, extract.result.step))
                        yield start, extract
            level = []
            for start, step in steps:
                if step.pk not in followed:
                    followed.add(step.pk)
                    level += [(start, source) for source in _looked_up_by(step)]

    def _extract(self, source: Source, task: int | None, number: int, place: str, *, is_prose: bool) -> Extract | None:
        if not (result := self._result(task or self.step.task_id, number)):
            return None
        piece = excerpts.piece_at(result.pieces, place, self._sought(source))
        if not piece or excerpts.is_secret(piece):
            return Extract(result)
        echoes = (*self._echoes, *result.echoes)
        record = excerpts.record_of(piece, result.pieces)
        fields = excerpts.fields_of(record, piece, echoes) if record else []
        quotation = excerpts.quotation(self._sought(source), [str(piece.value)], echoes) if is_prose else None
        return Extract(result, masked(piece.name), fields, quotation)

    def _result(self, task: int, number: int) -> Result | None:
        if (task, number) not in self._results:
            steps = Step.objects.with_actions().filter(task=task, number=number, action__finished_at__isnull=False)
            step = steps.last()
            self._results[task, number] = self._read(Result(step)) if step else None
        return self._results[task, number]

    def _read(self, result: Result) -> Result:
        action = result.step.action
        value: Any = {"error": action.error} if action.error else action.result
        if is_set_aside(value):
            variables = Variable.objects.filter(step=result.step)
            size = variables.values_list(Length("content"), flat=True).first()
            result.is_purged, result.is_unread = size is None, (size or 0) > self.room
            if size is None or result.is_unread:
                return result
            self.room -= size
            value = json.loads(bytes(variables.values_list("content", flat=True).first() or b"null"))
        result.pieces = list(islice(pieces_of(value), MAX_PIECES))
        return result

    def _said_in(self, event: Event, source: Source) -> Statement:
        said = {name: value for name, value in event.data.items() if name not in NOT_SAID}
        texts = [str(value) for _path, _name, value in plain_values(said) if value]
        is_edit = event.kind in (Event.Kind.EDITED, Event.Kind.CORRECTED)
        return Statement(self._quoted(source, texts), event.actor, event, is_edit=is_edit)

    def _editor_of(self, source: Source) -> Account | None:
        """The author of the first revision that has the value."""
        revisions = Revision.objects.filter(action=self.step.action_id).only("sources", "author")
        having = (one for one in revisions if any(each["value"] == source.value for each in one.sources or ()))
        return next(having, self.revision).author

    def _quoted(self, source: Source, texts: Sequence[str]) -> Quotation | None:
        return excerpts.quotation(self._sought(source), texts, self._echoes)

    def _sought(self, source: Source) -> Sought:
        return Sought(source.value, self.step.task.local_now.date())

    @cached_property
    def _echoes(self) -> tuple[str, ...]:
        return secrets_in(self.revision.exact.args)


def _given_to(task: Task, origin: Origin) -> list[str]:
    """The texts that a task has from the start, and that give a value this origin."""
    if origin == Origin.GOAL:
        return [task.goal, *task.constraints, *task.attachments, task.requester.email]
    if origin == Origin.MEMORY:
        return list(SkillVersion.objects.filter(pk__in=task.skill_versions).values_list("source", flat=True))
    return [task.agent.prompt, *([task.team_run.version.source] if task.driver == Task.Driver.TEAM else [])]


def _looked_up_by(step: Step) -> list[Source]:
    """The ids and addresses that a call took from earlier results. An allowed read keeps no sources of its own."""
    revision = step.action.revision
    is_kept = revision.sources is not None
    sources = Scrutiny.of(revision).sources if is_kept else sources_of(step.task, propose_again(step.action))
    return [
        replace(one, task=one.task or step.task_id, record=None)
        for one in sources
        if one.shape in (Shape.ID, Shape.ADDRESS) and one.step and (one.task or one.step < step.number)
    ]
