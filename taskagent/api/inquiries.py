"""Questions to the agent about a call that waits."""

from datetime import datetime
from typing import Any, Literal

from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema

from taskagent.accounts.permissions import require_operator
from taskagent.api.auth import Request
from taskagent.api.paging import Id, Limit, Page, page
from taskagent.tasks.models import Inquiry, Step
from taskagent.tasks.verbs.ask_agent import MAX_QUESTION, ask_agent

router = Router(tags=["actions"])


class QuestionIn(Schema):
    text: str = Field(description=f"At most {MAX_QUESTION:,} characters.")


class QuestionOut(Schema):
    id: int
    text: str
    asker: str = Field(validation_alias="asker.name")
    revision: int = Field(description="The call's, when the question was asked.")
    status: Inquiry.Status
    answer: str = Field(description="Empty until it is given. Nobody has checked a model's.")
    answered_by: Literal["model", "skill"] | None
    remark: str = Field(description="Why there is no answer, or that the model also tried a call, which did not run.")
    created_at: datetime

    @staticmethod
    def resolve_answered_by(inquiry: Inquiry) -> str | None:
        return ("skill" if inquiry.is_for_skill else "model") if inquiry.answer else None


@router.post("/actions/{int:action_id}/questions", response=QuestionOut)
def ask_about_action(request: Request, action_id: int, body: QuestionIn) -> Inquiry:
    """Asks the agent about a pending call. A skill answers at once. For a model's answer, read the list."""
    require_operator(request.auth.account)
    return ask_agent(_visible_step(request, action_id), request.auth.account, body.text)


@router.get("/actions/{int:action_id}/questions", response=Page[QuestionOut])
def list_questions(request: Request, action_id: int, after: Id = 0, limit: Limit = 50) -> dict[str, Any]:
    """Oldest first."""
    later = _visible_step(request, action_id).inquiries.filter(id__gt=after)
    return page(later.select_related("asker").order_by("id"), limit, "id")


def _visible_step(request: Request, action_id: int) -> Step:
    return get_object_or_404(Step.objects.visible_to(request.auth.account).with_actions(), action__id=action_id)
