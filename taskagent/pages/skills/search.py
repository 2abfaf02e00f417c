from django import forms
from django.db.models import Case, Q, QuerySet, Value, When
from django.utils.translation import gettext_lazy as _

from memory.models import Skill

MAX_WORDS = 12
Status = Skill.Status
MAY_WRITE = Q(writes__0__isnull=False) | Q(is_edited=True) | Q(trust__task_ids__0__isnull=False)
STATUS = Case(  # Skill.status, for the database to filter by
    When(enabled=False, then=Value(Status.DISABLED)),
    When(~Q(withdrawn_because=""), then=Value(Status.WITHDRAWN)),
    When(state=Skill.State.RETIRED, then=Value(Status.RETIRED)),
    When(has_lost_footing=True, then=Value(Status.SUSPENDED)),
    When(awaits_review=True, then=Value(Status.UNREVIEWED)),
    When(state=Skill.State.HINT, then=Value(Status.HINT)),
    When(MAY_WRITE & ~Q(origin=Skill.Origin.WRITTEN), trust__granted_at=None, then=Value(Status.PROBATION)),
    default=Value(Status.LIVE),
)


class SearchForm(forms.Form):
    q = forms.CharField(label=_("Search skills"), required=False, widget=forms.SearchInput)
    status = forms.ChoiceField(
        label=_("State"),
        required=False,
        choices=[("", _("Any")), *reversed(Status.choices)],
        widget=forms.Select({"data-submits": True}),
    )
    origin = forms.ChoiceField(
        label=_("Origin"),
        required=False,
        choices=[("", _("Any")), *Skill.Origin.choices],
        widget=forms.Select({"data-submits": True}),
    )

    def skills(self) -> QuerySet[Skill]:
        if not self.is_valid():
            return Skill.objects.none()
        words = [Q(current__source__icontains=word) for word in self.cleaned_data["q"][:200].split()[:MAX_WORDS]]
        chosen = {"known_status": self.cleaned_data["status"], "origin": self.cleaned_data["origin"]}
        return listed().alias(known_status=STATUS).filter(*words, **{name: one for name, one in chosen.items() if one})


def listed() -> QuerySet[Skill]:
    """With all that a row shows."""
    return Skill.objects.with_status().filter(current__isnull=False).select_related("current")
