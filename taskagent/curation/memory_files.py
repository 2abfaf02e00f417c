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
from taskagent.curation.memory_records import Record, draft_of, record_of
from taskagent.curation.memory_verbs import known_type

MAX_ROWS = 5000
MAX_PROBLEMS = 10


def export_memories(memories: QuerySet[Memory], extension: str) -> Iterator[bytes]:
    return memory_formats.write(map(record_of, memories.select_related("owner").order_by("id").iterator()), extension)


def import_memories(content: bytes, by: Account | None) -> str:
    """Says what was done. `by` is None for the command, whose user has the database anyway."""
    if by:
        require_admin(by)
    lines = list(islice(memory_formats.read(content), MAX_ROWS + 1))
    if len(lines) > MAX_ROWS:
        raise ValidationError(_("The file has more than %d memories. Split it into parts.") % MAX_ROWS)
    with transaction.atomic():
        added = len(importing.add_all(_drafts(lines), by))
        if added:
            live.push("memory")
            audit.append(by, "memory.imported", "memories", added=added)
    return _("Added: %(added)d. Already here: %(known)d.") % {"added": added, "known": len(lines) - added}


def _drafts(lines: list[tuple[int, Record]]) -> list[Memory]:
    owner_named, type_named = cache(_owner_named), cache(known_type)
    drafts: dict[int, Memory] = {}
    problems = []
    for line, record in lines:
        try:
            drafts[line] = draft_of(record, owner_named, type_named)
        except ValidationError as error:
            problems.append(_("Line %(line)d: %(cause)s") % {"line": line, "cause": " ".join(error.messages)})
    if problems := [*problems, *_contradictions(drafts)]:
        raise ValidationError([_("Nothing was imported. Bad rows: %d.") % len(problems), *problems[:MAX_PROBLEMS]])
    return list(drafts.values())


def _contradictions(drafts: dict[int, Memory]) -> Iterator[str]:
    first_lines: dict[tuple[Scope, str], int] = {}
    for line, draft in drafts.items():
        if draft.topic and draft.status == Memory.Status.ACTIVE:
            first = first_lines.setdefault((Scope.of(draft), draft.topic), line)
            if drafts[first].key != draft.key:
                words = _("Line %(line)d: It contradicts line %(first)d, and only one of them can be active.")
                yield words % {"line": line, "first": first}


def _owner_named(name: str) -> int | None:
    if not name:
        return None
    if account := Account.objects.filter(name__iexact=name, is_invited=False).first():
        return account.pk
    raise ValidationError(_("Nobody here is named “%s”. Leave the owner empty for everyone.") % name[:100])
