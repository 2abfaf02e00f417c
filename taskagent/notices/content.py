"""What a notice says, whatever its channel. Others' words are masked, and cut to one line."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.masking import blanked
from approvals.models import Action
from taskagent.tasks.journal import describe, one_line
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import for_reader
from taskagent.tools.ask_person import ASK_PERSON
from taskagent.tools.scrub import scrubber

MAX_LISTED = 10


def of_pending(task: Task, actions: Sequence[Action]) -> dict[str, Any]:
    count = len(actions)
    title = ngettext("%d action waits for you", "%d actions wait for you", count) % count
    listed = [_action(action) for action in actions[:MAX_LISTED]]
    return {"title": title, "task": _task(task), "actions": listed, "action_ids": [action.pk for action in actions]}


def of_ending(task: Task) -> dict[str, Any]:
    titles: dict[str, str] = {
        Task.Status.SUCCEEDED: _("Your task succeeded"),
        Task.Status.FAILED: _("Your task failed"),
        Task.Status.CANCELLED: _("Your task was cancelled"),
    }
    return {"title": titles[task.status], "task": _task(task), "result": _line(for_reader(task.result_phrase))}


def of_test() -> dict[str, Any]:
    return {"title": _("Notices from taskagent reach you here")}


def _task(task: Task) -> dict[str, Any]:
    return {"id": task.pk, "goal": _line(task.goal), "status": task.status, "url": _link("task", task.pk)}


def _action(action: Action) -> dict[str, Any]:
    is_question = action.tool == ASK_PERSON.name
    question = str(action.revision.args.get("question", "")) if is_question else ""
    label = _("Question") if is_question else _("%(risk)s risk") % {"risk": action.revision.get_risk_display()}
    return {
        "id": action.pk,
        "revision": action.revision.number,
        "risk": action.revision.risk,
        "label": _("%(label)s, escalated") % {"label": label} if action.is_escalated else label,
        "summary": _line(for_reader(action.step.phrase(question)) or describe(action)),
        "url": _link("card", action.pk),
    }


def _link(page: str, pk: int) -> str:
    return settings.PUBLIC_URL + reverse(page, args=[pk])


def _line(text: str) -> str:
    line = one_line(blanked(scrubber()(text[:10_000])))
    return "".join(character if character.isprintable() else "\ufffd" for character in line)
