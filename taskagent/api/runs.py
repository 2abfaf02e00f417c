from django.utils import timezone
from ninja import Field, Router, Schema

from memory.models import Run
from taskagent.api.auth import Request
from taskagent.curation.runs import ReportedRun, add_run

router = Router(tags=["skills"])


class RunOut(Schema):
    id: int
    accepted: bool
    not_compiled: str = Field(validation_alias="get_obstacle_display", description="Why not, or else empty.")


@router.post("/runs", response=RunOut)
def record_run(request: Request, body: ReportedRun) -> Run:
    """Records a run that was finished elsewhere. Skills are compiled from it soon after, or at `POST /learn`."""
    with timezone.override(request.auth.requester.known_zone or None):
        return add_run(body, request.auth.account)
