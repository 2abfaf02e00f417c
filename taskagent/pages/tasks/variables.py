"""A task's variables, to view or download. Their secrets are masked either way."""

import json
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from approvals.masking import masked, secrets_in
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.files import serve
from taskagent.tasks.models import Variable

MAX_SHOWN = 50_000


@for_operators
def variable_page(request: SignedIn, pk: int, name: str) -> HttpResponse:
    variable = get_object_or_404(Variable, task=pk, name=name)
    text = _as_text(_value(variable))
    context = {"variable": variable, "task": variable.task, "text": text[:MAX_SHOWN], "is_cut": len(text) > MAX_SHOWN}
    return render(request, "task/variable.html", context)


@for_operators
def download(request: SignedIn, pk: int, name: str) -> HttpResponse:
    value = _value(get_object_or_404(Variable, task=pk, name=name))
    return serve(f"{name}.{'txt' if isinstance(value, str) else 'json'}", _as_text(value).encode())


def _value(variable: Variable) -> Any:
    return masked(json.loads(bytes(variable.content)), secrets_in(variable.step.action.revision.args))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
