"""Preferences that a person asks for with one correction, where learning waits for three.

Such a preference is for the scope of the corrected task, and no wider. It does not overrule what an admin has pinned
or changed, nor bring back what someone else has retired.
"""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from memory.changes import Change
from memory.digests import change_key, text_key, topic_key
from memory.entries import curation, lifecycle
from memory.entries.lifecycle import MAX_QUOTE, Citation
from memory.entries.scope import Scope
from memory.models import Evidence, Memory

MAX_TAUGHT = 20  # that hold for one task, since each is in all of its prompts
ASKED = "Asked for this from now on."
WITHDRAWN = "Asked for this from now on, with a rejection that has since been reopened."


@dataclass(frozen=True)
class Teaching:
    """What to do in calls of a tool: a change to an argument, or else an instruction, which only a model can read."""

    tool: str
    change: Change | None = None
    instruction: str = ""

    @property
    def text(self) -> str:
        if self.change:
            return f"When calling {self.tool}, {self.change}."
        return f"Before calling {self.tool}: {self.instruction}"

    @property
    def key(self) -> str:
        return change_key(self.tool, self.change) if self.change else text_key(Memory.Kind.PREFERENCE, self.text)

    @property
    def topic(self) -> str:
        return topic_key(self.tool, self.change) if self.change else ""


def why_refused(scope: Scope, teaching: Teaching, by_id: int, *, is_admin: bool) -> str:
    """Why this person cannot make it hold in the scope, or ""."""
    same = scope.own().filter(key=teaching.key).first()
    rivals = scope.active().filter(topic=teaching.topic).exclude(topic="").exclude(key=teaching.key)
    if pinned := rivals.filter(pinned=True).first():
        return _("An admin has pinned memory #%(id)d, which says otherwise.") % {"id": pinned.pk}
    if same and (same.is_reworded or same.valid_from or same.valid_until or same.tool != teaching.tool):
        return _("An admin has changed memory #%(id)d, which said this.") % {"id": same.pk}
    if same and not is_admin and _retired_by(same) not in (None, by_id):
        return _("Someone has retired memory #%(id)d, which says this. An admin can activate it.") % {"id": same.pk}
    replaced = rivals.filter(owner=scope.owner_id, task_type=scope.task_type)
    others = scope.active().exclude(taught_by=None).exclude(key=teaching.key).exclude(pk__in=replaced)
    if others.count() >= MAX_TAUGHT:
        return _("These tasks already have %(count)d such preferences. Retire one first.") % {"count": MAX_TAUGHT}
    return ""


def excepted_types(scope: Scope, teaching: Teaching) -> list[str]:
    """For a scope with no type: the owner's task types in which a narrower preference says otherwise, and so wins."""
    if scope.task_type or not teaching.topic:
        return []
    rivals = Memory.objects.filter(owner=scope.owner_id, topic=teaching.topic, status=Memory.Status.ACTIVE)
    return sorted(rivals.exclude(task_type="").exclude(key=teaching.key).values_list("task_type", flat=True))


def teach(scope: Scope, teaching: Teaching, citation: Citation) -> Memory:
    """Makes it active, in place of any rival. `citation` is the correction. Call it in a transaction."""
    detail = teaching.change.as_json() if teaching.change else {}
    fields = {"text": teaching.text, "tool": teaching.tool, "topic": teaching.topic, "detail": detail}
    where = {"key": teaching.key, "owner_id": scope.owner_id, "task_type": scope.task_type}
    memory = Memory.objects.get_or_create(**where, defaults={"kind": Memory.Kind.PREFERENCE, **fields})[0]
    lifecycle.lock(memory)
    quote = Truncator(f"{ASKED} {teaching.text}").chars(MAX_QUOTE)
    details = {"author_id": citation.author_id, "quote": quote, "supports": True}
    memory.evidence.update_or_create(
        task_id=citation.task_id,
        event_seq=citation.event_seq,
        defaults=details,
        create_defaults=details | {"before": lifecycle.standing_of(memory)},
    )
    for rival in lifecycle.active_rivals(memory):  # so that it returns if this is retracted
        lifecycle.cite(rival, citation, f"Asked for something else from now on. {teaching.text}", supports=False)
    if memory.status != Memory.Status.ACTIVE:
        memory.reviewed_at = None  # whoever looked at it before did not put it in use
    is_known = memory.status == Memory.Status.ACTIVE and not memory.is_new_to_owner
    memory.is_new_to_owner = not is_known and citation.author_id != scope.owner_id
    memory.taught_by_id, memory.is_curated = citation.author_id, True
    lifecycle.make_active(memory)
    return memory


def new_to(owner_id: int) -> QuerySet[Memory]:
    """The preferences in force that others asked for in this person's tasks, and that they have not yet kept."""
    taught = Memory.objects.filter(status=Memory.Status.ACTIVE, kind=Memory.Kind.PREFERENCE, is_new_to_owner=True)
    return taught.filter(owner=owner_id).exclude(taught_by=None)


def acknowledge(memory: Memory) -> None:
    """Its owner has seen it. That is no evidence for it, so it still goes if its correction is taken back."""
    Memory.objects.filter(pk=memory.pk).update(is_new_to_owner=False)


def withdraw(citation: Citation) -> list[Memory]:
    """Takes back what a rejection taught, and returns what that retired. Call it in a transaction.

    A preference stays if other evidence supports it, or if an admin has looked at it.
    """
    cited = Evidence.objects.filter(task_id=citation.task_id, event_seq=citation.event_seq, supports=True)
    retired = []
    for memory in Memory.objects.filter(pk__in=cited.values("memory")).exclude(taught_by=None):
        lifecycle.lock(memory)
        cited.filter(memory=memory).update(supports=False, quote=WITHDRAWN)
        is_backed = memory.reviewed_at or memory.evidence.filter(supports=True).exists()
        if memory.status == Memory.Status.ACTIVE and not is_backed:
            lifecycle.make_retired(memory)
            retired.append(memory)
    return retired


def _retired_by(memory: Memory) -> int | None:
    """Who took it out of use by hand. None if a rival or its evidence did, or it is not retired."""
    if memory.status != Memory.Status.RETIRED or memory.superseded_by_id:
        return None
    return memory.evidence.filter(task_id=None, quote=curation.RETIRED).values_list("author", flat=True).last()
