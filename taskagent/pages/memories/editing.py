"""Changing memories: adding, editing, widening, merging and importing, and the changes that take one click."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from approvals.errors import Conflict
from memory.entries.review_queue import MAX_COMPARED
from memory.models import Memory
from memory.words import similarity
from taskagent.accounts.locales import zones
from taskagent.curation import memory_verbs
from taskagent.curation.memory_files import MAX_BYTES, MAX_ROWS, import_memories
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.forms import Row, find, posted, shown_on, warned_of
from taskagent.pages.memories.forms import ImportForm, MemoryForm, SearchForm, WideningForm
from taskagent.tasks.models import TaskType

EDITS: dict[str, tuple[dict[str, Any], Any]] = {
    "pin": ({"pinned": True}, gettext_lazy("Pinned. While it is active, it enters every prompt in its scope.")),
    "unpin": ({"pinned": False}, gettext_lazy("Unpinned.")),
    "renew": ({"valid_until": None}, gettext_lazy("It is valid again, with no end.")),
}
MAX_MERGE_CHOICES = 20


@for_admins
def add(request: SignedIn) -> HttpResponse:
    form = MemoryForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            memory = memory_verbs.add(form.cleaned_data["kind"], by=request.user, **form.values())
            messages.success(request, _("Saved. It is active."))
            return redirect("memory", memory.pk)
    return _editor_page(request, form)


@for_admins
def edit(request: SignedIn, pk: int) -> HttpResponse:
    memory = get_object_or_404(Memory, pk=pk)
    form = MemoryForm(posted(request), memory)
    if form.is_valid():
        with shown_on(form):
            try:
                memory_verbs.edit(memory, request.user, seen=form.cleaned_data["seen"], **form.values())
            except Conflict as conflict:
                return _collision(request, form, memory, conflict)
            messages.success(request, _("Saved."))
            return redirect("memory", pk)
    return _editor_page(request, form, memory=memory)


@require_POST
@for_operators
def curate(request: SignedIn, pk: int) -> HttpResponse:
    with warned_of(request):
        messages.success(request, _apply_change(request, _found(Memory.objects.all(), str(pk))))
    back = request.POST.get("next", "")
    if back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None):
        return redirect(back)
    return redirect("memory", pk) if Memory.objects.filter(pk=pk).exists() else redirect("memories")


@for_admins
def widen(request: SignedIn, pk: int) -> HttpResponse:
    """Lets the admin read what others will get, and take out what is private first."""
    memory = get_object_or_404(Memory.objects.select_related("owner"), pk=pk)
    chosen = {name: name in request.GET for name in ("everyone", "all_types")}
    shown = {"seen": memory_verbs.stamp_of(memory), "text": memory.text, "cue": memory.cue}
    form = WideningForm(posted(request), initial=chosen | shown)
    if form.is_valid():
        with shown_on(form):
            try:
                memory_verbs.widen(Memory.objects.get(pk=pk), request.user, **form.cleaned_data)
            except Conflict:
                form.data = request.POST.dict() | {"seen": shown["seen"]}  # the page now shows what is there
                raise
            messages.success(request, _("Widened."))
            return redirect("memory", pk)
    return render(request, "memories/widen.html", {"form": form, "memory": memory})


@for_admins
def choose_merge(request: SignedIn, pk: int) -> HttpResponse:
    """Offers the memories that this one could be merged into, the closest first."""
    memory = get_object_or_404(Memory.objects.select_related("owner"), pk=pk)
    others = SearchForm(request.GET).memories().filter(kind=memory.kind).exclude(pk=pk)
    latest = others.exclude(status=Memory.Status.RETIRED).select_related("owner")[:MAX_COMPARED]
    closest = sorted(latest, key=lambda other: -similarity(memory.text, other.text))[:MAX_MERGE_CHOICES]
    return render(request, "memories/merge.html", {"memory": memory, "others": closest})


@for_admins
def import_file(request: SignedIn) -> HttpResponse:
    form = ImportForm(posted(request), request.FILES or None)
    if form.is_valid():
        with shown_on(form):
            content, encoding = form.cleaned_data["file"].read(MAX_BYTES + 1), form.cleaned_data["encoding"]
            messages.success(request, import_memories(content, request.user, encoding or None))
            return redirect("memories")
    return render(request, "memories/import.html", {"form": form, "max_rows": MAX_ROWS, "max_bytes": MAX_BYTES})


def _collision(request: SignedIn, form: MemoryForm, memory: Memory, conflict: Conflict) -> HttpResponse:
    """Shows the editor again with what someone else has saved. Saving again then overwrites that."""
    data = request.POST.copy()
    data["seen"] = memory_verbs.stamp_of(memory)
    form.data = data
    form.add_error(None, conflict)
    return _editor_page(request, form, memory=memory, has_collided=True)


def _editor_page(request: SignedIn, form: MemoryForm, **context: object) -> HttpResponse:
    offered = {"task_types": TaskType.objects.all(), "zones": sorted(zones())}
    return render(request, "memories/edit.html", {"form": form, **offered, **context})


def _apply_change(request: SignedIn, memory: Memory) -> str:
    """Makes the change that the button names, and returns the message to show."""
    by, other = request.user, request.POST.get("other", "")
    match request.POST.get("change"):
        case "activate":
            memory_verbs.activate(memory, by)
            return _("It is active.")
        case "retire":
            memory_verbs.retire(memory, by)
            return _("Retired. Tasks no longer get it.")
        case "acknowledge":
            memory_verbs.acknowledge(memory, by)
            return _("It stays. You can drop it here at any time.")
        case "delete":
            memory_verbs.delete(memory, by)
            return _("Deleted for good.")
        case "restore":
            memory_verbs.restore(_found(memory.versions.all(), other), by)
            return _("Restored.")
        case "merge":
            memory_verbs.merge(memory, _found(Memory.objects.all(), other), by)
            return _("Merged.")
        case "keep-both":
            memory_verbs.keep_both(memory, _found(Memory.objects.all(), other), by)
            return _("Both stay.")
        case str(name) if name in EDITS:
            fields, done = EDITS[name]
            memory_verbs.edit(memory, by, **fields)
            return str(done)
    raise BadRequest("There is no such change.")


def _found(rows: QuerySet[Row], pk: str) -> Row:
    if row := find(rows, pk):
        return row
    raise ValidationError(_("That has been deleted."))
