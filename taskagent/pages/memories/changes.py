"""The changes that take one click, from a memory's page or from a list."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from memory.models import Memory
from taskagent.curation import memory_verbs
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import Row, find
from taskagent.pages.refusals import warned_of

EDITS: dict[str, tuple[dict[str, Any], Any]] = {
    "pin": ({"pinned": True}, gettext_lazy("Pinned. While it is active, it enters every prompt in its scope.")),
    "unpin": ({"pinned": False}, gettext_lazy("Unpinned.")),
    "renew": ({"valid_until": None}, gettext_lazy("It is valid again, with no end.")),
}


@require_POST
@for_operators
def curate(request: SignedIn, pk: int) -> HttpResponse:
    with warned_of(request):
        messages.success(request, _make(request, _found(Memory.objects.all(), str(pk))))
    back = request.POST.get("next", "")
    if back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None):
        return redirect(back)
    return redirect("memory", pk) if Memory.objects.filter(pk=pk).exists() else redirect("memories")


def _make(request: SignedIn, memory: Memory) -> str:
    """Says what was done."""
    by, other = request.user, request.POST.get("other", "")
    match request.POST.get("change"):
        case "activate":
            memory_verbs.activate(memory, by)
            return _("It is active.")
        case "retire":
            memory_verbs.retire(memory, by)
            return _("Retired. Tasks no longer get it.")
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
