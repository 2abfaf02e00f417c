from collections.abc import Iterator
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from memory.models import Memory
from memory.windows import Window
from taskagent.accounts.models import Account
from taskagent.curation import memory_uses
from taskagent.curation.memory_verbs import may_retire
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.listing import page_of
from taskagent.pages.reader import written_time
from taskagent.pages.recurrence import of_window

LATEST = 10
MAX_VERSIONS = 50


@for_operators
def memory_page(request: SignedIn, pk: int) -> HttpResponse:
    memory = get_object_or_404(Memory.objects.select_related("owner", "superseded_by"), pk=pk)
    outcomes = memory_uses.outcomes_of(memory)
    context = {
        "memory": memory,
        "window": _window(memory.window),
        "may_retire": may_retire(memory, request.user),
        "page": page_of(request, memory.evidence.select_related("author"), {}),
        "versions": list(_versions(memory)),
        "superseded": memory.superseded.select_related("owner")[:LATEST],
        "skills": memory.skills.all(),
        "outcomes": outcomes,
        "use_count": sum(outcomes.values()),
        "tasks": memory_uses.tasks_of(memory).select_related("requester")[:LATEST],
        "steps": memory_uses.steps_of(memory)[:LATEST],
    }
    return render(request, "memories/memory.html", context)


def _versions(memory: Memory) -> Iterator[dict[str, Any]]:
    """Each earlier version, with what restoring it would change besides the text."""
    versions = list(memory.versions.select_related("replaced_by")[:MAX_VERSIONS])
    owner_ids = {memory.owner_id, *(version.fields["owner_id"] for version in versions)}
    names = dict(Account.objects.filter(pk__in=[pk for pk in owner_ids if pk]).values_list("pk", "name"))
    current = _described(memory.snapshot(), names)
    for version in versions:
        differences = [words for words in _described(version.values(), names) if words not in current]
        yield {"version": version, "differences": differences}


def _described(fields: dict[str, Any], names: dict[int, str]) -> list[str]:
    start, end = (written_time(at) if at else "" for at in (fields["valid_from"], fields["valid_until"]))
    return [
        _("For tasks from %s") % names.get(fields["owner_id"], _("everyone")),
        _("Task type: %s") % (fields["task_type"] or _("any")),
        _("Tool: %s") % fields["tool"] if fields["tool"] else _("No tool"),
        _("Pinned") if fields["pinned"] else _("Not pinned"),
        _("Valid from %s") % start if start else _("No start"),
        _("Valid until %s") % end if end else _("No end"),
        _window(fields["window"]) or _("No window"),
    ]


def _window(stored: dict[str, Any] | None) -> str:
    return of_window(Window.from_json(stored)) if stored else ""
