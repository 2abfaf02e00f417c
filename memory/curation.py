"""What an admin does to memories. Each act is kept as evidence."""

import re
import unicodedata

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from memory import standing
from memory.keys import digest
from memory.models import Memory

MAX_TEXT = 4000


@transaction.atomic
def add(kind: str, text: str, author: AbstractBaseUser) -> Memory:
    """An active memory that everyone shares. A repeat gives the existing one, made active again if need be."""
    text = text.strip()
    _validate(kind, text)
    key = digest(kind, unicodedata.normalize("NFKC", text).split())
    memory, created = Memory.objects.get_or_create(
        key=key, owner=None, task_type="", defaults={"kind": kind, "text": text}
    )
    _activate(memory, author, "Added by hand." if created else "Added again by hand.")
    return memory


@transaction.atomic
def activate(memory: Memory, by: AbstractBaseUser) -> None:
    _activate(memory, by, "Made active by hand.")


@transaction.atomic
def retire(memory: Memory, by: AbstractBaseUser) -> None:
    standing.lock(memory)
    if memory.status != Memory.Status.RETIRED:
        memory.evidence.create(author_id=by.pk, quote="Retired by hand.", supports=False)
    standing.make_retired(memory, memory.superseded_by)


def _activate(memory: Memory, by: AbstractBaseUser, quote: str) -> None:
    standing.lock(memory)
    if memory.status != Memory.Status.ACTIVE:
        memory.evidence.create(author_id=by.pk, quote=quote)
        standing.make_active(memory)


def _validate(kind: str, text: str) -> None:
    if kind not in Memory.Kind.values:
        raise ValidationError(_("The kind must be one of: %(kinds)s.") % {"kinds": ", ".join(Memory.Kind.values)})
    if not text:
        raise ValidationError(_("A memory needs some text."))
    if len(text) > MAX_TEXT:
        raise ValidationError(_("A memory can have at most %(limit)d characters.") % {"limit": MAX_TEXT})
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise ValidationError(_("A memory cannot contain NUL characters or broken Unicode."))
