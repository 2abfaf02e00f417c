"""The card's questions to the agent. They are a live region of their own, so an answer never redraws the card."""

from dataclasses import dataclass
from functools import cached_property

from approvals.models import Action
from memory.digests import digest
from taskagent.tasks.engine.inquiries.state import obstacle, why_nobody_answers
from taskagent.tasks.models import Inquiry, Step


@dataclass
class Inquiries:
    step: Step

    @cached_property
    def rows(self) -> list[Inquiry]:
        return list(self.step.inquiries.select_related("asker")) if self._has_agent else []

    @property
    def is_offered(self) -> bool:
        """Whether the card has a field for a question."""
        return self._is_pending and self._has_agent

    @cached_property
    def obstacle(self) -> str:
        return obstacle(self.step) if self._is_pending and not self.step.purpose else ""

    @property
    def version(self) -> str:
        return digest(self.step.action.revision.pk, self.obstacle, [(one.pk, one.status) for one in self.rows])[:12]

    @property
    def _is_pending(self) -> bool:
        return self.step.action.status == Action.Status.PENDING

    @property
    def _has_agent(self) -> bool:
        return not why_nobody_answers(self.step)
