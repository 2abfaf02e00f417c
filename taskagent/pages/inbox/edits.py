"""Who changed what in a call, in a sentence for each value."""

from itertools import pairwise

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.key_arguments import Argument, changed_values
from approvals.models import Action, Revision
from taskagent.pages.descriptions import is_restoring
from taskagent.tasks.engine.undo.state import count_in
from taskagent.tools.undo.record import Fate

MAX_EDITS = 3  # the latest
MAX_VALUES = 4  # of each


def edits_in_words(action: Action) -> list[str]:
    edits = [(before, after) for before, after in pairwise(action.revisions.all()) if after.author_id]
    if is_restoring(action):
        return [_picking(after) for _before, after in edits[-MAX_EDITS:]]
    sentences = []
    for before, after in edits[-MAX_EDITS:]:
        changed, who = changed_values(before.args, after.args), str(after.author)
        sentences += [_change(who, old, new) for old, new in changed[:MAX_VALUES]]
        if more := len(changed[MAX_VALUES:]):
            words = ngettext("%(who)s changed %(count)d more value.", "%(who)s changed %(count)d more values.", more)
            sentences.append(words % {"who": who, "count": more})
        if not changed:
            sentences.append(_("%(who)s changed a part that is hidden, or too far in to show here.") % {"who": who})
    return sentences


def _picking(revision: Revision) -> str:
    if not (count := count_in(revision.preview, Fate.OVERWRITTEN)):
        return _("%(who)s chose to overwrite no conflict.") % {"who": revision.author}
    words = ngettext(
        "%(who)s picked %(count)d conflict to overwrite.", "%(who)s picked %(count)d conflicts to overwrite.", count
    )
    return words % {"who": revision.author, "count": count}


def _change(who: str, old: Argument, new: Argument) -> str:
    values = {"who": who, "name": new.name, "old": _quoted(old), "new": _quoted(new)}
    if old.text is None:
        return _("%(who)s set %(name)s to %(new)s.") % values
    if new.text is None:
        return _("%(who)s removed %(name)s, which was %(old)s.") % values
    return _("%(who)s changed %(name)s from %(old)s to %(new)s.") % values


def _quoted(value: Argument) -> str:
    return f"“{value.text}”" if value.is_string else str(value.text)
