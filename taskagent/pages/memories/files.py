from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from taskagent.curation.memory_files import MAX_ROWS, export_memories, import_memories
from taskagent.curation.memory_formats import CONTENT_TYPES, MAX_BYTES
from taskagent.downloads import download_whole
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.memories.search import SearchForm
from taskagent.pages.refusals import shown_on
from taskagent.plain_text import ENCODINGS


class ImportForm(forms.Form):
    file = forms.FileField(label=_("JSON, JSON Lines, CSV or XLSX file"))
    encoding = forms.ChoiceField(
        label=_("Encoding"), required=False, choices=[("", _("Detect it")), *((name, name) for name in ENCODINGS)]
    )


@for_admins
def export(request: SignedIn, extension: str) -> HttpResponse:
    """Takes the list's filters."""
    if extension not in CONTENT_TYPES:
        raise Http404
    content = b"".join(export_memories(SearchForm(request.GET).memories(), extension))
    return download_whole(content, f"memories-{timezone.now():%Y-%m-%d}.{extension}", CONTENT_TYPES[extension])


@for_admins
def import_file(request: SignedIn) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        with shown_on(form):
            content, encoding = form.cleaned_data["file"].read(MAX_BYTES + 1), form.cleaned_data["encoding"]
            messages.success(request, import_memories(content, request.user, encoding or None))
            return redirect("memories")
    return render(request, "memories/import.html", {"form": form, "max_rows": MAX_ROWS, "max_bytes": MAX_BYTES})
