"""The figures that only ever grow. A purge carries forward what its tasks had counted."""

from collections import Counter
from collections.abc import Collection

from django.db.models import Count, Q, Sum

from approvals.models import Action, Decision
from taskagent.tasks.models import BackgroundCall, Purge, Task

MILLION = 10**6
SUMS = ("model_calls", "input_tokens", "output_tokens", "cached_tokens", "unpriced_tokens", "cost")


def totals() -> Counter[str]:
    """The totals of kept and purged tasks. Call it in a snapshot, or a purge could make it count a task twice."""
    return Counter(Purge.current().totals) + counted()


def counted(task_ids: Collection[int] | None = None) -> Counter[str]:
    """The totals of these tasks, or of all that are kept."""

    def of_tasks(path: str) -> Q:
        return Q() if task_ids is None else Q(**{f"{path}__in": task_ids})

    once = Q(rights__isnull=True)  # a team's task includes its members' usage in its own
    usage = {name: Sum(name, filter=once, default=0) for name in SUMS}
    found = Task.objects.filter(of_tasks("pk")).aggregate(tasks=Count("*"), events=Sum("last_seq", default=0), **usage)
    apart = BackgroundCall.objects.filter(of_tasks("task")).exclude(purpose=BackgroundCall.Purpose.SKILL_CHOICE)
    found |= apart.aggregate(**{f"background_{name}": Sum(name, default=0) for name in SUMS})
    for prefix in ("", "background_"):
        found[f"{prefix}microdollars"] = round(found.pop(f"{prefix}cost") * MILLION)
    found["actions"] = Action.objects.filter(of_tasks("step__task")).count()
    undos = Action.objects.filter(of_tasks("step__task"), status=Action.Status.SUCCEEDED)
    found["undos"] = undos.filter(step__task__undo_by__isnull=False, step__purpose="").count()
    verdicts = {"approvals": Count("pk", filter=Q(approved=True)), "rejections": Count("pk", filter=Q(approved=False))}
    verdicts["lapsed_approvals"] = Count("pk", filter=Q(approved=True, is_taken_back=True))
    found |= Decision.objects.filter(of_tasks("revision__action__step__task")).aggregate(**verdicts)
    return Counter({name: int(value) for name, value in found.items()})
