"""The pages on which people teach: reviewing results, disputing a memory that a task used, and redoing a step."""

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from approvals.masking import masked
from memory.models import Memory
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import posted, shown_on, warned_of
from taskagent.pages.inbox.card import Card
from taskagent.pages.inbox.editor import Editor
from taskagent.pages.listing import page_of
from taskagent.pages.markdown import without_markup
from taskagent.tasks.models import Event, Step, Task
from taskagent.tasks.verbs.redo import redo
from taskagent.tasks.verbs.review import dispute, review


def unreviewed_results() -> QuerySet[Task]:
    has_result = Q(status=Task.Status.SUCCEEDED) | Q(status=Task.Status.CANCELLED, is_inconclusive=True)
    results = Task.objects.filter(has_result, accepted=None, rights=None, undo_by=None).exclude(
        driver=Task.Driver.SINGLE
    )
    return results.exclude(steps__redone_in__isnull=False)


class ReviewsForm(forms.Form):
    tasks = forms.ModelMultipleChoiceField(
        unreviewed_results(),
        error_messages={
            "required": _("Tick at least one result."),
            "invalid_choice": _("Someone has reviewed task #%(value)s meanwhile. Nothing was saved."),
        },
    )
    accepted = forms.BooleanField(required=False)
    comment = forms.CharField(
        label=_("What should be different next time?"),
        required=False,
        max_length=4000,
        widget=forms.TextInput,
    )

    def clean(self) -> None:
        if errors := self.errors.pop("tasks", None):
            raise ValidationError(list(errors))


@for_operators
def reviews(request: SignedIn) -> HttpResponse:
    form = ReviewsForm(posted(request))
    if form.is_valid():
        with shown_on(form):
            tasks = list(form.cleaned_data.pop("tasks"))
            for task in tasks:
                review(task, request.user, **form.cleaned_data)
            words = ngettext("%(count)d result reviewed.", "%(count)d results reviewed.", len(tasks))
            messages.success(request, words % {"count": len(tasks)})
            return redirect(request.get_full_path())
    page = page_of(request, unreviewed_results().select_related("requester", "type"), {"type": "type__name"})
    rows = [(task, without_markup(masked(task.result[:2000]))) for task in page]
    context = {"form": form, "page": page, "rows": rows, "ticked": request.POST.getlist("tasks")}
    return render(request, "teaching/reviews.html", context)


@for_operators
def given(request: SignedIn, pk: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=pk)
    disputed = [event.data["memory"] for event in task.events.filter(kind=Event.Kind.DISPUTED)]
    return render(request, "teaching/given.html", {"task": task, "memories": _used_by(task), "disputed": disputed})


@require_POST
@for_operators
def dispute_memory(request: SignedIn, pk: int, memory_id: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=pk)
    with warned_of(request):
        dispute(task, get_object_or_404(_used_by(task), pk=memory_id), request.user, request.POST.get("comment", ""))
        messages.success(request, _("Thank you. It counts against the memory, and admins will see it."))
    return redirect("given", pk)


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


def _used_by(task: Task) -> QuerySet[Memory]:
    filled = Step.preferences.through.objects.filter(step__task=task).values("memory")
    held = [event.data["memory"] for event in task.events.filter(kind=Event.Kind.HELD, step__isnull=False)]
    return Memory.objects.filter(Q(pk__in=task.recalled.values("pk")) | Q(pk__in=filled) | Q(pk__in=held))
