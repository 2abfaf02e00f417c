from ninja import Field, Router, Schema

from taskagent.accounts.models import Role, Token
from taskagent.api.auth import Request

router = Router(tags=["tokens"])


class MeOut(Schema):
    account: str = Field(validation_alias="account.name")
    role: Role = Field(validation_alias="account.role")
    requester: str = Field(validation_alias="requester.name", description="Whom its tasks and preferences are for.")
    zone: str = Field(validation_alias="requester.known_zone", description="The requester's, or empty if unknown.")
    observe_only: bool


@router.get("/me", response=MeOut)
def get_me(request: Request) -> Token:
    """Whose token this is."""
    return request.auth
