from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from memory.models import SkillSettings
from taskagent.curation.skill_verbs import save_settings
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import posted
from taskagent.tasks.models import TaskType
from taskagent.tools import llm


class SettingsForm(forms.ModelForm[SkillSettings]):
    class Meta:
        model = SkillSettings
        fields = ["requires_review", "uses_aid", "uses_drafts"]


@for_admins
def settings_page(request: SignedIn) -> HttpResponse:
    form = SettingsForm(posted(request), instance=SkillSettings.current())
    if form.is_valid():
        save_settings(request.user, **form.cleaned_data)
        messages.success(request, _("Saved."))
        return redirect("skill-settings")
    context = {"form": form, "has_model": llm.has_model(), "excluded": TaskType.objects.filter(is_compiled=False)}
    return render(request, "skills/settings.html", context)
