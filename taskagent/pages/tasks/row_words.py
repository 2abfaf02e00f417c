"""The words of a timeline's rows as plain text, for searching.

They repeat task/step_row.html and task/event_row.html, and test_timeline_search.py looks for each word of those.
"""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, Q, TextField
from django.db.models.functions import Cast
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.analysis import Flag
from approvals.masking import masked
from approvals.models import Action, Revision
from approvals.values import abridged
from taskagent.pages import descriptions
from taskagent.pages.descriptions import NAMED, told, told_rule
from taskagent.tasks.models import Event, Step, Task

MAX_SEARCHED = 50_000  # characters of a call's arguments
BLANK = "\ue000"  # a private character, which stands for a step's own values
REJECTED_BY, EDITED, MEMORY = _("Rejected by %(name)s"), _("Edited"), _("Memory #%(pk)s")
INTRODUCTIONS: dict[str, Any] = {
    Event.Kind.INSTRUCTED: _("%(name)s gave an instruction:"),
    Event.Kind.NOTED: _("%(name)s noted:"),
    Event.Kind.QUESTIONED: _("%(name)s asked about a waiting call:"),
}
OBSERVED = {"deny": _("Observed: would deny"), "ask": _("Observed: would ask"), "allow": _("Observed: would allow")}
Text = tuple[str, str]  # where it is in the event's data, if it is there, and the text


class BlankRow(NamedTuple):
    """A step's row without its own values. Thousands of steps share a few, which are worded once each."""

    words: str  # in lower case, like the names
    number: str  # if the row shows it
    names: str  # of what the call touches, a few of which the row may show


class Layout(NamedTuple):
    """With a call's facts, all that decides which of the page's own words its row has."""

    tool: str
    annotations: str
    has_cwd: bool
    status: str
    has_reason: bool
    has_remark: bool
    purpose: str
    skill: int | None
    is_observed: bool
    effect: str
    rule_name: str


def event_texts(event: Event) -> Iterator[Text]:
    yield "", told(event.phrase)
    if words := INTRODUCTIONS.get(event.kind):
        yield "", words % {"name": event.actor}
    if event.kind == Event.Kind.RECALLED:
        yield from (("", MEMORY % {"pk": pk}) for pk in event.data.get("memories", ()))
    yield from _values(event.data)
    yield "", event.summary


def row_texts(event: Any) -> Iterator[Text]:
    """What the row of the event's step says, and what opening it adds. The event is from `with_rows`."""
    if not (step := event.step):
        return
    action, revision = step.action, step.action.revision
    texts = [
        *_step_words(step, step.number),
        *(REJECTED_BY % {"name": one.by} for one in revision.rejections),
        masked(told(str(event.answered.get("answer", "")), action)) if isinstance(event.answered, dict) else "",
        EDITED if action.is_edited else "",
    ]
    yield from (("", str(text)) for text in texts if text)
    yield from _values(masked(abridged(revision.args, MAX_SEARCHED, MAX_SEARCHED)), "args")


def blank_rows(task: Task) -> dict[int, BlankRow]:
    """By the step's id. No arguments are read."""
    revisions = Revision.objects.filter(action__step__task=task).order_by("number")  # so a step's latest comes last
    rows = revisions.values_list(
        "action__step",
        "action__step__number",
        Cast("facts", TextField()),
        "action__tool",
        Cast("action__annotations", TextField()),
        _whether(~Q(action__cwd="")),
        "action__status",
        _whether(~Q(action__reason="")),
        _whether(~Q(action__error="", action__comment="")),
        "action__step__purpose",
        "action__step__skill",
        "action__step__is_observed",
        "effect",
        "rule_name",
    )
    found, parted, worded = {}, cache(_without_names), cache(_blank_words)
    for step, number, facts, *columns in {row[0]: row for row in rows}.values():
        layout, (blanked, names) = Layout(*columns), parted(facts)
        found[step] = BlankRow(worded(layout, blanked), "" if layout.purpose else str(number), names)
    return found


def _step_words(step: Step, number: object) -> list[str]:
    action, revision = step.action, step.action.revision
    numbered = gettext("Skill step %(number)s") if step.skill_id else gettext("Step %(number)s")
    return [
        descriptions.headline(action),
        descriptions.gist(action),
        descriptions.remark(action),
        step.get_purpose_display() or numbered % {"number": number},
        descriptions.tool_name(action.tool, action.annotations),
        str(OBSERVED[revision.effect]) if step.is_observed else "",
        action.get_status_display(),
        masked(action.reason),
        told_rule(revision.rule_name),
        *descriptions.effects(revision.facts),
    ]


def _whether(condition: Q) -> ExpressionWrapper[Any]:
    return ExpressionWrapper(condition, BooleanField())


def _without_names(stored_facts: str) -> tuple[str, str]:
    """The facts with their names blanked, and those names. With a credential, a path decides some of the words."""
    facts = json.loads(stored_facts)
    names = "\n".join(name for key in NAMED for name in facts[key]).lower()
    if Flag.CREDENTIAL not in facts["flags"]:
        facts |= {key: [BLANK] * len(facts[key]) for key in NAMED}
    return json.dumps(facts), names


def _blank_words(layout: Layout, facts: str) -> str:
    action = Action(
        tool=layout.tool,
        annotations=json.loads(layout.annotations),
        cwd=BLANK * layout.has_cwd,
        status=layout.status,
        reason=BLANK * layout.has_reason,
        comment=BLANK * layout.has_remark,
    )
    action.revision = Revision(args={}, facts=json.loads(facts), effect=layout.effect, rule_name=layout.rule_name)
    step = Step(action=action, purpose=layout.purpose, skill_id=layout.skill, is_observed=layout.is_observed)
    return "\n".join(_step_words(step, BLANK)).lower()


def _values(value: Any, path: str = "") -> Iterator[Text]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(item, f"{path}.{name}" if path else str(name))
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)
