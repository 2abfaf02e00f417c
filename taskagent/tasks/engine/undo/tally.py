"""An undo's counts in the reader's language, for pages and notices. They hold none of the rows or files."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

from approvals.models import Action
from taskagent.tasks.engine.undo.state import count_in, plan_of
from taskagent.tools.undo.record import Fate

PLANNED: dict[Fate, Any] = {
    Fate.RESTORED: _("%(count)s to restore"),
    Fate.OVERWRITTEN: _("%(count)s to restore over later work"),
    Fate.CONFLICT: ngettext_lazy("%(count)s conflict", "%(count)s conflicts", "number"),
    Fate.BLOCKED: _("%(count)s cannot be restored"),
    Fate.UNCHANGED: _("%(count)s already as before"),
}
DONE: dict[Fate, Any] = PLANNED | {
    Fate.RESTORED: _("%(count)s restored"),
    Fate.OVERWRITTEN: _("%(count)s restored over later work"),
    Fate.CONFLICT: ngettext_lazy("%(count)s conflict left", "%(count)s conflicts left", "number"),
    Fate.BLOCKED: _("%(count)s could not be restored"),
}


def tally(undo: Action, counts: Mapping[str, int] | None = None) -> list[str]:
    """What the undo would do or did, to one group if its `counts` are given, and otherwise in all."""
    if counts is None:
        counts = {fate: count_in(plan_of(undo), fate) for fate in Fate}
    words = DONE if undo.status == Action.Status.SUCCEEDED else PLANNED
    return [words[fate] % {"count": f"{counts[fate]:,}", "number": counts[fate]} for fate in words if counts.get(fate)]
