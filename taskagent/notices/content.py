"""What a notice says, in the current language."""

from typing import Any, cast

from django.conf import settings
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.hidden_characters import spelled_out
from approvals.key_arguments import Mask, as_call, differences
from approvals.masking import blanked
from approvals.models import Action
from approvals.phrases import for_reader
from approvals.scrutiny import Scrutiny
from memory.models import Memory
from taskagent.notices.models import Notice
from taskagent.tasks.backlog import Outline, grouped, groups_of, in_turns, pending_calls
from taskagent.tasks.engine.journal import DESCRIBED, one_line
from taskagent.tasks.engine.undo.state import restores
from taskagent.tasks.engine.undo.tally import tally
from taskagent.tasks.models import Step, Task
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.config import Config

MAX_LISTED, MAX_ENDINGS = 10, 5  # Slack takes 50 blocks


def gathered_content(notice: Notice) -> dict[str, Any] | None:
    """Of what it has gathered, whatever is still true. None if nothing is."""
    person, groups = notice.account, groups_of(notice.account)
    mentioned = pending_calls(Q(action__in=notice.mentions.exclude(action=None).values("action")))
    calls = [call for call in mentioned if call.terms.lets_approve(person.pk, groups)]
    ended = Task.objects.filter(pk__in=notice.mentions.exclude(ended=None).values("ended")).exclude(ended_at=None)
    endings, ended_count = [ending_content(task) for task in ended.order_by("-ended_at")[:MAX_ENDINGS]], ended.count()
    others = {"endings": endings, "ended_count": ended_count} if endings else {}
    if actions := _listed(calls):
        title = ngettext("%d action waits for you", "%d actions wait for you", len(calls)) % len(calls)
        if concerned := sum(bool(call.concerns) for call in calls):
            words = ngettext("%(title)s, %(count)d with a concern", "%(title)s, %(count)d with concerns", concerned)
            title = words % {"title": title, "count": concerned}
        waiting = {"actions": actions, "action_ids": [call.action for call in calls]}
        return {"title": title, "task": actions[0]["task"], **waiting, **others}
    if len(endings) > 1:
        return {"title": _("%d of your tasks have ended") % ended_count, **others}
    return endings[0] if endings else None


def sole_task(data: dict[str, Any]) -> dict[str, Any] | None:
    """The task that a notice is about, if it names no other."""
    tasks = [
        data.get("task"),
        *(one["task"] for one in [*data.get("actions", []), *data.get("endings", [])] if "task" in one),
    ]
    return tasks[0] if all(task == tasks[0] for task in tasks) else None


def rest_of(data: dict[str, Any]) -> dict[str, Any]:
    """How many calls and endings it has no room for, and where they are."""
    return {
        "more": len(data.get("action_ids", [])) - len(data.get("actions", [])),
        "more_url": settings.PUBLIC_URL + reverse("inbox") + "?show=mine",
        "more_ended": data.get("ended_count", 0) - len(data.get("endings", [])),
        "more_ended_url": settings.PUBLIC_URL + reverse("tasks"),
    }


def _listed(calls: list[Outline]) -> list[dict[str, Any]]:
    """Escalations come first, then concerns. Every source gets its turn, so that no agent's flood hides a call."""
    calls = sorted(calls, key=lambda call: not call.concerns)
    escalated, others = (in_turns(call for call in calls if call.is_escalated == is_it) for is_it in (True, False))
    first_of_each = [alike[0] for alike in grouped(escalated + others, lambda call: (call.source, call.is_escalated))]
    chosen = list(dict.fromkeys([*first_of_each, *escalated, *others]))[:MAX_LISTED]
    steps = Step.objects.with_actions().select_related("task").filter(action__in=[call.action for call in chosen])
    found = {step.action_id: step for step in steps}
    by_task = grouped((found[call.action] for call in chosen if call.action in found), lambda step: step.task_id)
    summaries = _summaries([step.action for step in found.values()])
    return [_action(step, summaries[step.action]) for together in by_task for step in together]


def _summaries(actions: list[Action]) -> dict[Action, str]:
    """Each call in one line. Those that would read the same begin with what tells them apart, in the same room."""
    scrub = Config.current().scrub

    def mask(args: Any) -> Any:
        return blanked(scrub(args))

    lines = {action: as_call(action, DESCRIBED, mask=mask) for action in actions}
    for alike in grouped(actions, lines.__getitem__):
        if alike[1:]:
            for action, first in differences({one: one.revision.args for one in alike}, mask).items():
                lines[action] = as_call(action, DESCRIBED, first[-2:], mask)
    return lines | {action: _undo(action, lines[action], mask) for action in actions if action.undoes}


def _undo(undo: Action, own_call: str, mask: Mask) -> str:
    """The counts come first, since a line is cut at its end. No row or file that the record holds is named."""
    original = cast(Action, undo.undoes)
    if not restores(undo):
        return _("Undo of %(tool)s, by calling %(call)s") % {"tool": original.tool, "call": own_call}
    call = _("an earlier undo") if restores(original) else as_call(original, DESCRIBED, mask=mask)
    return _("Undo (%(counts)s) of %(call)s") % {"counts": " · ".join(tally(undo)), "call": call}


def ending_content(task: Task) -> dict[str, Any]:
    titles: dict[str, str] = {
        Task.Status.SUCCEEDED: _("Your task succeeded"),
        Task.Status.FAILED: _("Your task failed"),
        Task.Status.CANCELLED: _("Your task has ended") if task.is_inconclusive else _("Your task was cancelled"),
    }
    title = _("Your undo has ended") if task.is_undo else titles[task.status]
    return {"title": title, "task": _task(task), "result": _line(for_reader(task.result_phrase))}


def taught_content(task: Task, memories: list[Memory]) -> dict[str, Any]:
    return {
        "title": _("Someone else has changed how your tasks are done from now on"),
        "task": _task(task),
        "preferences": [_line(f"{memory.taught_by}: {memory.text}") for memory in memories],
        "preferences_url": settings.PUBLIC_URL + reverse("your-preferences"),
    }


def _task(task: Task) -> dict[str, Any]:
    goal = _line(for_reader(task.goal_phrase))
    return {"id": task.pk, "goal": goal, "status": task.status, "url": _link("task", task.pk)}


def _action(step: Step, summary: str) -> dict[str, Any]:
    action = step.action
    is_question = action.tool == ASK_PERSON.name
    question = str(action.revision.args.get("question", "")) if is_question else ""
    label = _("Question") if is_question else _("%(risk)s risk") % {"risk": action.revision.get_risk_display()}
    concerns = Scrutiny.of(action.revision).concerns
    label = _("%(label)s, with a concern") % {"label": label} if concerns else label
    return {
        "id": action.pk,
        "revision": action.revision.number,
        "risk": action.revision.risk,
        "label": _("%(label)s, escalated") % {"label": label} if action.is_escalated else label,
        "summary": _line(for_reader(action.phrase(question)) or spelled_out(summary)),
        "concerns": [{"kind": one.kind.value, "text": _line(for_reader(one.text))} for one in concerns],
        "url": _link("card", action.pk),
        "task": _task(step.task),
    }


def _link(page: str, pk: int) -> str:
    return settings.PUBLIC_URL + reverse(page, args=[pk])


def _line(text: str) -> str:
    """Others' words, masked and cut to one line."""
    line = spelled_out(one_line(blanked(Config.current().scrub(text[:10_000]))))
    return "".join(character if character.isprintable() else "\ufffd" for character in line)
