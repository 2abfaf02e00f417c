import re
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.errors import Conflict
from memory.library import checked
from memory.models import Skill, SkillVersion
from memory.skills.definition import Definition
from memory.skills.parse import parse
from taskagent.curation import skill_verbs
from taskagent.curation.skill_replay import replay_sources
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.inbox.argument_fields import unix_lines
from taskagent.pages.refusals import shown_on
from taskagent.pages.rules.form import CODE
from taskagent.pages.skills.versions import difference
from taskagent.pages.wording import plain_words

LINES_AROUND = 2
STARTER = """\
name: count-rows
description: Counts the rows of a table.

triggers:
  - Count the rows of {table}
example: Count the rows of orders

parameters:
  table:
    type: word

steps:
  - id: counting
    tool: sql
    why: Count the rows.
    args:
      query: SELECT count(*) AS total FROM ${{ sql_name(table) }}

result: It has ${{ number(counting.result.rows[0].total) }} rows.
"""


class SkillForm(forms.Form):
    seen = forms.IntegerField(required=False, widget=forms.HiddenInput)
    source = forms.CharField(
        label=gettext_lazy("The skill, as YAML"),
        strip=False,
        widget=forms.Textarea({"rows": 28, "wrap": "off", **CODE}),
    )

    def clean_source(self) -> str:
        return checked(self.cleaned_data["source"])

    @property
    def definition(self) -> Definition:
        return parse(self.cleaned_data["source"])

    @property
    def bad_line(self) -> int:
        """The one that the error names, or 0."""
        named = re.match(r"Line (\d+)", " ".join(map(str, self["source"].errors)))
        return int(named[1]) if named else 0

    @property
    def excerpt(self) -> list[tuple[int, str]]:
        lines = enumerate(unix_lines(self["source"].value()).split("\n"), start=1)
        return [(number, line) for number, line in lines if abs(number - self.bad_line) <= LINES_AROUND]


@for_admins
def add(request: SignedIn) -> HttpResponse:
    form = SkillForm(request.POST or None, initial={"source": STARTER})
    if form.is_valid() and "check" not in request.POST:
        with shown_on(form):
            version = skill_verbs.add(form.cleaned_data["source"], request.user)
            messages.success(request, _("Saved."))
            return redirect("skill", version.skill_id)
    return _page(request, form, plain=plain_words(form.definition) if form.is_valid() else None)


@for_admins
def edit(request: SignedIn, pk: int) -> HttpResponse:
    current = get_object_or_404(SkillVersion.objects.select_related("skill"), current_of=pk)
    skill = current.skill
    form = SkillForm(request.POST or None, initial={"source": current.source, "seen": current.number})
    if form.is_valid() and "check" not in request.POST:
        with shown_on(form):
            try:
                skill_verbs.edit(skill, form.cleaned_data["source"], request.user, seen=form.cleaned_data["seen"])
            except Conflict as conflict:
                return _collision(request, form, skill, conflict)
            replay = replay_sources(skill, form.definition)
            (messages.success if replay.is_sound else messages.warning)(request, f"{_('Saved.')} {replay.words}")
            return redirect("skill", pk)
    return _page(request, form, skill=skill, **(_preview(form, current) if form.is_valid() else {}))


def _preview(form: SkillForm, current: SkillVersion) -> dict[str, Any]:
    return {
        "plain": plain_words(form.definition),
        "replay": replay_sources(current.skill, form.definition),
        "change": difference(current.source, form.cleaned_data["source"]),
    }


def _collision(request: SignedIn, form: SkillForm, skill: Skill, conflict: Conflict) -> HttpResponse:
    """Shows what saving would replace. Saving again then does so knowingly."""
    current = skill.versions.get(current_of=skill)
    form.data = {"source": request.POST["source"], "seen": current.number}
    form.add_error(None, conflict)
    return _page(request, form, skill=skill, change=difference(current.source, form.cleaned_data["source"]))


def _page(request: SignedIn, form: SkillForm, **context: Any) -> HttpResponse:
    return render(request, "skills/edit.html", {"form": form, **context})
