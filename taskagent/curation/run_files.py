"""Imports a file of runs: all of them, or none."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.models import Override
from memory import recording
from memory.models import Run
from taskagent.curation.json_files import Placed, items_of, json_values
from taskagent.curation.message_logs import conversation_in, is_log, is_message
from taskagent.curation.runs import ReportedRun, checked
from taskagent.plain_text import decode

MAX_BYTES = 50 * 2**20
MAX_RUNS = 10_000
OTHER_VERDICTS = {"accepted", "accept", "success", "succeeded", "passed", "correct", "verdict"}


def import_runs(content: bytes, *, accepted: bool = False) -> str:
    """`accepted` is the verdict on runs that carry none. Says what was imported."""
    records = list(islice(_records(_text(content)), MAX_RUNS + 1))
    if len(records) > MAX_RUNS:
        raise ValidationError(_("The file has more than %d runs. Split it into parts.") % MAX_RUNS)
    if not records:
        raise ValidationError(_("The file has no runs."))
    overrides = list(Override.objects.all())
    runs = [_run_at(place, record, accepted, overrides) for place, record in records]
    new = recording.record(runs)
    summary = _("Runs imported: %(new)d. Already known: %(known)d.") % {"new": len(new), "known": len(runs) - len(new)}
    left_out = Counter(run.get_obstacle_display() for run in runs if run.obstacle)
    reasons = (_("Not to be compiled: %(count)d. %(why)s") % {"count": n, "why": why} for why, n in left_out.items())
    return "\n".join([summary, *reasons])


def _text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise ValidationError(_("The file is larger than %d MB. Split it into parts.") % (MAX_BYTES // 2**20))
    decoded = decode(content)
    if decoded is None:
        raise ValidationError(_("The file is not text. Save it as JSON Lines."))
    return decoded[0]


def _records(text: str) -> Iterator[Placed]:
    """A run or a conversation is a value of its own, or an item of a list. Loose messages make one conversation."""
    loose = []
    for place, value in json_values(text):
        if is_message(value):
            loose.append((place, value))
        elif isinstance(value, list) and value and is_message(value[0]):
            yield place, {"messages": value}
        elif isinstance(value, list):
            yield from items_of(place, value)
        else:
            yield place, value
    if loose:
        yield loose[0][0], {"messages": [message for _place, message in loose]}


def _run_at(place: str, record: Any, accepted: bool, overrides: Sequence[Override]) -> Run:
    try:
        return _run({"messages": record} if isinstance(record, list) else record, accepted, overrides)
    except ValidationError as error:
        cause = " ".join(error.messages)
    except pydantic.ValidationError as error:
        cause = " ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}." for one in error.errors()[:5])
    raise ValidationError(f"{place}: {cause}")


def _run(record: Any, accepted: bool, overrides: Sequence[Override]) -> Run:
    if not isinstance(record, dict):
        raise ValidationError(_("A run must be a JSON object."))
    if record.get("accepted") is None:
        record = record | {"accepted": _default_verdict(record, accepted)}
    if not is_log(record):
        return checked(ReportedRun.model_validate(record), overrides)
    log = conversation_in(record)
    run = checked(
        ReportedRun.model_validate({"goal": log.goal, "answer": log.answer} | record | {"steps": log.steps}), overrides
    )
    run.obstacle = Run.Obstacle.GUIDED if log.is_guided else run.obstacle
    return run


def _default_verdict(record: dict[str, Any], accepted: bool) -> bool:
    """A refusal under another name must not be taken for an acceptance."""
    for name, value in record.items():
        if name.strip().casefold() in OTHER_VERDICTS and value is not None and value is not True:
            raise ValidationError(_("“%s” looks like its verdict. Name that accepted, with true or false.") % name)
    if not accepted:
        raise ValidationError(_("It has no verdict. Give it accepted: true or false, or import it as accepted."))
    return True
