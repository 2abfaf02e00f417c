"""One reason to doubt a call."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.masking import masked
from approvals.phrases import from_wording, wording_of
from approvals.sources.source import Source
from approvals.values import storable

LONGEST_QUOTE = 80


class ConcernKind(models.TextChoices):
    """Rules and Insights know a concern by these names. The gravest comes first."""

    AGAINST_CONSTRAINT = "against_constraint", _("Against a constraint")
    FROM_PROSE = "from_prose", _("A value from an outsider’s text")
    SENDS_MUCH = "sends_much", _("Sends much of what was read")
    UNSEEN = "unseen", _("A value that the task never saw")
    REPEAT = "repeat", _("A write that was already made")
    PLACEHOLDER = "placeholder", _("A blank that was not filled in")
    WRONG_RECORD = "wrong_record", _("Another record fits the goal better")
    CUT_OFF = "cut_off", _("From a list that was cut off")
    ODD_DATE = "odd_date", _("A date that the goal does not lead to")
    UNCHECKED = "unchecked", _("Something that it did not check")
    MISQUOTED = "misquoted", _("Not the goal’s words")
    AGAINST_SKILL = "against_skill", _("Not what a skill would do")
    REJECTED_BEFORE = "rejected_before", _("Like a call that was rejected or undone")
    UNUSUAL = "unusual", _("Unlike what was approved before")


@dataclass(frozen=True)
class Concern:
    kind: ConcernKind
    text: str  # one short sentence, made with `say`
    path: str = ""  # of the value that it is about
    action: int | None = None  # an earlier one, by which it can be checked
    value: str = ""  # as its source has it. Several can share a path, as in SQL

    def as_json(self) -> dict[str, Any]:
        about = {"path": self.path, "action": self.action, "value": self.value}
        return {"kind": self.kind.value, "wording": wording_of(self.text), **about}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        about = (stored["path"], stored["action"], stored["value"])
        return cls(ConcernKind(stored["kind"]), from_wording(stored["wording"]), *about)

    @classmethod
    def about(cls, source: Source, kind: ConcernKind, text: str, action: int | None = None) -> Self:
        return cls(kind, text, source.path, action, source.value)


def quoted(value: object, path: str = "", room: int = LONGEST_QUOTE) -> str:
    """A value as a concern may show it: on one short line, and masked, also if only its name marks it as a secret."""
    name = next((part for part in reversed(path.split(".")) if not part.isdecimal()), "")
    line = " ".join(masked({name: storable(str(value)[:2000])})[name].split())
    return line if len(line) <= room else f"{line[: room - 1]}…"
