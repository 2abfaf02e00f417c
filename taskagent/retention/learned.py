"""What memories, runs and skills still quote of tasks that have been purged."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import Exists, OuterRef

from approvals.masking import blanked
from memory import erasure
from memory.models import Evidence, Run, SkillUse
from taskagent import live
from taskagent.tasks.learning.compilation import compilers_turn
from taskagent.tasks.models import Task

BATCH = 100


def remove_learned() -> Iterator[Counter[str]]:
    """It starts from what is left and not from the tasks, so it also finishes a purge that was cut short."""
    while ids := _still_quoted():
        with compilers_turn(wait=True):
            erasure.erase(ids, _goal_of)
        live.push("memory")
        yield Counter({"tasks erased from memory": len(ids)})


def _still_quoted() -> list[int]:
    is_gone = ~Exists(Task.objects.filter(pk=OuterRef("task_id")))
    found = {task_id for _, task_id in erasure.runs_in_procedures()}
    found.difference_update(Task.objects.only("pk").in_bulk(found))
    for rows in (Evidence.objects.exclude(quote=""), Run.objects.all(), SkillUse.objects.exclude(why="")):
        left = rows.filter(is_gone, task_id__isnull=False).order_by("task_id")
        found.update(pk for pk in left.values_list("task_id", flat=True).distinct()[:BATCH] if pk)
    return sorted(found)[:BATCH]


def _goal_of(task_id: int, requester_id: int | None) -> str:
    task = Task.objects.filter(pk=task_id, requester=requester_id or 0).only("goal").first()
    return str(blanked(task.goal)) if task else ""
