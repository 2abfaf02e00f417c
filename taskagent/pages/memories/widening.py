"""Widening a memory: the admin reads what others will get, and can take out what is private first."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from approvals.errors import Conflict
from memory.lessons import MAX_CUE
from memory.models import Memory
from memory.models.memory import MAX_TEXT
from taskagent.curation import memory_verbs
from taskagent.pages.access import SignedIn, for_admins
from taskagent.pages.forms import posted, unix_lines
from taskagent.pages.refusals import shown_on


class WideningForm(forms.Form):
    seen = forms.CharField(widget=forms.HiddenInput)
    everyone = forms.BooleanField(
        label=gettext_lazy("For everyone"),
        required=False,
        help_text=gettext_lazy("Every requester’s tasks can be given it, and every agent’s token can read it."),
    )
    all_types = forms.BooleanField(label=gettext_lazy("For all task types"), required=False)
    text = forms.CharField(
        label=gettext_lazy("The text that becomes visible"),
        help_text=gettext_lazy("It may quote a task. Take out names, amounts and whatever else is private."),
        widget=forms.Textarea({"rows": 5, "maxlength": MAX_TEXT}),
    )
    cue = forms.CharField(
        label=gettext_lazy("The words that also find it"),
        required=False,
        help_text=gettext_lazy(
            "The goal that it was learned under. It is not shown, but a search can reveal its words."
        ),
        widget=forms.Textarea({"rows": 2, "maxlength": MAX_CUE}),
    )

    def clean_text(self) -> str:
        return unix_lines(self.cleaned_data["text"])

    def clean_cue(self) -> str:
        return unix_lines(self.cleaned_data["cue"])[:MAX_CUE]


@for_admins
def widen(request: SignedIn, pk: int) -> HttpResponse:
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
