"""One reason to doubt a call."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.phrases import from_wording, wording_of


class ConcernKind(models.TextChoices):
    """Rules and Insights know a concern by these names."""

    UNSEEN = "unseen", _("A value that the task never saw")
    FROM_PROSE = "from_prose", _("A value from an outsider’s text")
    REPEAT = "repeat", _("A write that was already made")
    UNUSUAL = "unusual", _("Unlike what was approved before")
    REJECTED_BEFORE = "rejected_before", _("Like a call that was rejected")
    AGAINST_SKILL = "against_skill", _("Not what a skill would do")
    CUT_OFF = "cut_off", _("From a list that was cut off")
    ODD_DATE = "odd_date", _("A date that the goal does not lead to")
    AGAINST_CONSTRAINT = "against_constraint", _("Against a constraint")
    SENDS_MUCH = "sends_much", _("Sends much of what was read")


@dataclass(frozen=True)
class Concern:
    kind: ConcernKind
    text: str  # one short sentence, made with `say`
    path: str = ""  # of the value that it is about
    action: int | None = None  # an earlier one, by which it can be checked

    def as_json(self) -> dict[str, Any]:
        return {"kind": self.kind.value, "wording": wording_of(self.text), "path": self.path, "action": self.action}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(ConcernKind(stored["kind"]), from_wording(stored["wording"]), stored["path"], stored["action"])
