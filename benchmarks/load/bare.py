"""`taskagent serve`, with one more route: a plain Django view that stores the rows of an allowed call.

It has no token, schema, analysis, rules or push. It copies the last real call's rows, through the ORM, in one commit.
"""

import json
from copy import copy
from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest, JsonResponse
from django.urls import include, path
from django.views.decorators.csrf import csrf_exempt

from taskagent.tasks.models import Event, Step, Task


@csrf_exempt
def record_call(request: HttpRequest) -> JsonResponse:
    body, real = json.loads(request.body), _real_call()
    with transaction.atomic():
        task = Task.objects.select_for_update().get(pk=body["task"])
        task.step_count, task.last_seq = task.step_count + 1, task.last_seq + 1
        action = _store(real["action"])
        _store(real["revision"], action=action, args=body["args"])
        step = _store(real["step"], task=task, action=action, key=body["key"], number=task.step_count)
        _store(real["event"], task=task, step=step, seq=task.last_seq)
        task.counting = Task.Counting.DUE
        task.save(update_fields=["step_count", "last_seq", "counting"])
    return JsonResponse({"id": action.pk, "status": action.status})


@cache
def _real_call() -> dict[str, Any]:
    step = Step.objects.with_actions().latest("pk")
    return {
        "action": step.action,
        "revision": step.action.revision,
        "step": step,
        "event": Event.objects.get(step=step),
    }


def _store(model: Model, **changes: Any) -> Any:
    row = copy(model)
    row.pk, row._state.adding = None, True
    for name, value in changes.items():
        setattr(row, name, value)
    row.save()
    return row


urlpatterns = [path("api/v1/bare", record_call), path("", include("taskagent.urls"))]
