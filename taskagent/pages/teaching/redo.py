from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import posted
from taskagent.pages.inbox.card import Card
from taskagent.pages.inbox.editor import Editor
from taskagent.pages.refusals import shown_on
from taskagent.tasks.models import Step
from taskagent.tasks.redo import redo


class RedoForm(forms.Form):
    comment = forms.CharField(label=_("Comment"), required=False)


@for_operators
def redo_step(request: SignedIn, pk: int) -> HttpResponse:
    card = Card(get_object_or_404(Step.objects.with_actions(), pk=pk), is_revealed="reveal" in request.GET)
    form = RedoForm(posted(request))
    editor = Editor.sent(card, request.POST) if form.is_bound else Editor(card)
    if form.is_valid():
        with shown_on(form):
            if "show" in request.POST:
                editor = editor.redrawn(card, request.POST.get("show", ""))
            else:
                task = redo(card.step, request.user, args=editor.exact_args(), comment=form.cleaned_data["comment"])
                return redirect("task", task.pk)
    return render(request, "teaching/redo.html", {"form": form, "editor": editor, "card": editor.card})
