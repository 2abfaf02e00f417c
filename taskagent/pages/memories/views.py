"""Reading memories: the list, one memory's page, the queues for review, and exports."""

from collections.abc import Iterator
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, OuterRef
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from memory.entries import review_queue, teaching
from memory.models import Evidence, Memory
from memory.models.memory import Window
from taskagent.accounts.models import Account
from taskagent.curation import memory_uses
from taskagent.curation.memory_files import CONTENT_TYPES, export_memories
from taskagent.curation.memory_uses import used_lately
from taskagent.curation.memory_verbs import may_retire
from taskagent.downloads import download_whole
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.descriptions import describe_window
from taskagent.pages.listing import PAGE_SIZE, page_of
from taskagent.pages.memories.forms import SearchForm
from taskagent.pages.middleware import written_time
from taskagent.tasks.learning.consolidate import consolidate_all

LATEST = 10
MAX_VERSIONS = 50


@for_operators
def memories(request: SignedIn) -> HttpResponse:
    form = SearchForm(request.GET)
    form.offer_choices()
    # A subquery is worked out for one page, where a join would count the evidence of every memory.
    supporting = Evidence.objects.filter(memory=OuterRef("pk"), supports=True).order_by().values("memory")
    rows = (
        form.memories()
        .select_related("owner", "taught_by")
        .annotate(support=supporting.annotate(n=Count("pk")).values("n"))
    )
    return render(request, "memories/memories.html", {"form": form, "page": page_of(request, rows, {})})


@for_operators
def yours(request: SignedIn) -> HttpResponse:
    own = Memory.objects.filter(owner=request.user, kind=Memory.Kind.PREFERENCE).exclude(status=Memory.Status.RETIRED)
    new, related = teaching.new_to(request.user.pk), ("owner", "taught_by")
    page = page_of(request, own.exclude(pk__in=new).select_related(*related), {})
    return render(request, "memories/yours.html", {"new": new.select_related(*related)[:PAGE_SIZE], "page": page})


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


@for_admins
def candidates(request: SignedIn) -> HttpResponse:
    page = Paginator(review_queue.candidates(), PAGE_SIZE).get_page(request.GET.get("page"))
    return _review_page(request, "candidates", page=page, taught=review_queue.taught_for_others()[:PAGE_SIZE])


@for_admins
def conflicts(request: SignedIn) -> HttpResponse:
    return _review_page(request, "conflicts", page=page_of(request, review_queue.disputed(), {}))


@for_admins
def stale(request: SignedIn) -> HttpResponse:
    page = page_of(request, review_queue.stale(used_lately()), {})
    return _review_page(request, "stale", page=page, days=review_queue.UNUSED_FOR.days)


@require_POST
@for_admins
def consolidate(request: SignedIn) -> HttpResponse:
    messages.success(request, consolidate_all(request.user))
    return redirect("memory-candidates")


@for_admins
def export(request: SignedIn, extension: str) -> HttpResponse:
    """Downloads the memories that match the list's filters."""
    if extension not in CONTENT_TYPES:
        raise Http404
    content = b"".join(export_memories(SearchForm(request.GET).memories(), extension))
    return download_whole(content, f"memories-{timezone.now():%Y-%m-%d}.{extension}", CONTENT_TYPES[extension])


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
    return describe_window(Window.from_json(stored)) if stored else ""


def _review_page(request: SignedIn, name: str, **context: object) -> HttpResponse:
    rivals, lookalikes = review_queue.rivals(), review_queue.lookalikes()
    counts = {
        "candidates": review_queue.candidates().count() + review_queue.taught_for_others().count(),
        "conflicts": review_queue.disputed().count() + len(rivals) + len(lookalikes),
        "stale": review_queue.stale(used_lately()).count(),
    }
    context |= {"queue": name, "counts": counts, "rivals": rivals, "lookalikes": lookalikes}
    return render(request, f"memories/{name}.html", context)
