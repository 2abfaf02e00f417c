"""Memories, skills and the audit log outlive the tasks that they cite."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django import template

from taskagent.tasks.models import Purge, Task

register = template.Library()


@register.simple_tag
def purged_among(rows: Iterable[Any]) -> set[int]:
    """Those of the rows' `task_id`s whose task is gone."""
    cited = {row.task_id for row in rows} - {None}
    return cited.difference(Task.objects.filter(pk__in=cited).values_list("pk", flat=True))


@register.filter
def is_purged(task_id: int) -> bool:
    return not Task.objects.filter(pk=task_id).exists()


@register.simple_tag
def purge_horizon() -> datetime | None:
    return Purge.current().horizon
