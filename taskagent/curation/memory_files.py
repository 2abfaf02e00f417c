"""Imports and exports memories: all of a file, or none."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from approvals import audit
from memory import importing
from memory.models import Memory
from memory.scope import Scope
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_admin
from taskagent.curation import memory_formats
from taskagent.curation.memory_records import Dates, Record, draft_of, record_of
from taskagent.curation.memory_verbs import known_type

MAX_ROWS = 5000
MAX_PROBLEMS = 10


def export_memories(memories: QuerySet[Memory], extension: str) -> Iterator[bytes]:
    return memory_formats.write(map(record_of, memories.select_related("owner").order_by("id").iterator()), extension)


def import_memories(content: bytes, by: Account | None, encoding: str | None = None) -> str:
    """Says what was done. `by` is None for the command, whose user has the database anyway."""
    if by:
        require_admin(by)
    records, guess = memory_formats.read(content, encoding)
    lines = list(islice(records, MAX_ROWS + 1))
    if len(lines) > MAX_ROWS:
        raise ValidationError(_("The file has more than %d memories. Split it into parts.") % MAX_ROWS)
    with transaction.atomic():
        added = len(importing.add_all(_drafts(lines), by))
        if added:
            live.push("memory")
            audit.append(by, "memory.imported", "memories", added=added)
    summary = _("Added: %(added)d. Already here: %(known)d.") % {"added": added, "known": len(lines) - added}
    doubt = _("The text was read as %s. If it looks wrong, delete these memories, and import with an encoding.")
    return f"{summary} {doubt % guess}" if guess else summary


def _drafts(lines: list[tuple[str, Record]]) -> list[Memory]:
    owner_named, type_named = cache(_owner_named), cache(known_type)
    dates = Dates(record for _place, record in lines)
    drafts, problems = [], []
    for place, record in lines:
        try:
            drafts.append((place, draft_of(record, dates, owner_named, type_named)))
        except ValidationError as error:
            problems.append(f"{place}: {' '.join(error.messages)}")
    if problems := [*problems, *_contradictions(drafts)]:
        raise ValidationError([_("Nothing was imported. Bad rows: %d.") % len(problems), *problems[:MAX_PROBLEMS]])
    return [draft for _place, draft in drafts]


def _contradictions(drafts: list[tuple[str, Memory]]) -> Iterator[str]:
    firsts: dict[tuple[Scope, str], tuple[str, str]] = {}
    for place, draft in drafts:
        if draft.topic and draft.status == Memory.Status.ACTIVE:
            first, key = firsts.setdefault((Scope.of(draft), draft.topic), (place, draft.key))
            if key != draft.key:
                words = _("%(place)s: It contradicts %(first)s, and only one of them can be active.")
                yield words % {"place": place, "first": first.lower()}


def _owner_named(name: str) -> int | None:
    if not name:
        return None
    if account := Account.objects.filter(name__iexact=name, is_invited=False).first():
        return account.pk
    raise ValidationError(_("Nobody here is named “%s”. Leave the owner empty for everyone.") % name[:100])
