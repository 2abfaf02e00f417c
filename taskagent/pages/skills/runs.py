"""The runs that skills are compiled from."""

import json

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _

from memory.models import Run, Skill
from taskagent.curation.run_files import MAX_BYTES, MAX_RUNS, import_runs
from taskagent.pages.access import SignedIn, for_admins, for_operators
from taskagent.pages.listing import page_of
from taskagent.pages.refusals import shown_on
from taskagent.pages.skills.search import listed


class UploadForm(forms.Form):
    file = forms.FileField(label=_("JSON Lines file"))
    accepted = forms.BooleanField(label=_("Count runs that carry no verdict as accepted"), required=False)


@for_operators
def runs(request: SignedIn, pk: int | None = None) -> HttpResponse:
    skill = None if pk is None else get_object_or_404(Skill, pk=pk)
    rows = (skill.sources if skill else Run.objects).defer("content").prefetch_related("skills")
    return render(
        request, "skills/runs.html", {"skill": skill, "page": page_of(request, rows, {"q": "goal__icontains"})}
    )


@for_operators
def run_page(request: SignedIn, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    context = {"run": run, "content": json.loads(run.content or "{}"), "skills": listed().filter(sources=run)}
    return render(request, "skills/run.html", context)


@for_admins
def upload(request: SignedIn) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        with shown_on(form):
            content = form.cleaned_data["file"].read(MAX_BYTES + 1)
            messages.success(request, import_runs(content, accepted=form.cleaned_data["accepted"]))
            return redirect("runs")
    return render(request, "skills/upload.html", {"form": form, "max_runs": MAX_RUNS, "max_bytes": MAX_BYTES})
