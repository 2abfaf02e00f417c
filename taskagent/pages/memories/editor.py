from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from memory.models import Memory
from taskagent.accounts.locales import zones
from taskagent.curation import memory_verbs
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import posted
from taskagent.pages.memories.form import MemoryForm
from taskagent.pages.refusals import shown_on
from taskagent.tasks.models import TaskType


@for_admins
def add(request: SignedIn) -> HttpResponse:
    form = MemoryForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            memory = memory_verbs.add(form.cleaned_data["kind"], by=request.user, **form.values())
            messages.success(request, _("Saved. It is active."))
            return redirect("memory", memory.pk)
    return _page(request, form)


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
    return _page(request, form, memory=memory)


def _collision(request: SignedIn, form: MemoryForm, memory: Memory, conflict: Conflict) -> HttpResponse:
    """Shows what is there now. Saving again then overwrites it knowingly."""
    data = request.POST.copy()
    data["seen"] = memory_verbs.stamp_of(memory)
    form.data = data
    form.add_error(None, conflict)
    return _page(request, form, memory=memory, has_collided=True)


def _page(request: SignedIn, form: MemoryForm, **context: object) -> HttpResponse:
    offered = {"task_types": TaskType.objects.all(), "zones": sorted(zones())}
    return render(request, "memories/edit.html", {"form": form, **offered, **context})
