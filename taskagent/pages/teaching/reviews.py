"""Results that nobody has reviewed, to accept or refuse together."""

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from approvals.masking import masked
from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.forms import posted
from taskagent.pages.listing import page_of
from taskagent.pages.markdown import PARSER
from taskagent.pages.refusals import shown_on
from taskagent.tasks.models import Task
from taskagent.tasks.review import review


def unreviewed() -> QuerySet[Task]:
    results = Task.objects.filter(status=Task.Status.SUCCEEDED, accepted=None, rights=None).exclude(
        driver=Task.Driver.SINGLE
    )
    return results.exclude(steps__redone_in__isnull=False)


class ReviewsForm(forms.Form):
    tasks = forms.ModelMultipleChoiceField(
        unreviewed(),
        error_messages={
            "required": _("Tick at least one result."),
            "invalid_choice": _("Someone has reviewed task #%(value)s meanwhile. Nothing was saved."),
        },
    )
    accepted = forms.BooleanField(required=False)
    comment = forms.CharField(
        label=_("What should be different next time?"), required=False, max_length=4000, widget=forms.TextInput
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
    page = page_of(request, unreviewed().select_related("requester", "type"), {"type": "type__name"})
    rows = [(task, _plain(task.result)) for task in page]
    context = {"form": form, "page": page, "rows": rows, "ticked": request.POST.getlist("tasks")}
    return render(request, "teaching/reviews.html", context)


def _plain(markdown: str) -> str:
    words = (child for token in PARSER.parse(masked(markdown[:2000])) for child in [*(token.children or []), token])
    return "".join(token.content if token.type in ("text", "code_inline") else " " * token.block for token in words)
