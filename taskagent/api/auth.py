"""Bearer tokens, and the route that says whose a token is."""

from django.http import HttpRequest
from ninja import Field, Router, Schema
from ninja.security import HttpBearer

from memory.models import Memory
from taskagent.accounts.models import Role, Token
from taskagent.accounts.tokens import find_token

router = Router(tags=["tokens"])


class Request(HttpRequest):
    auth: Token
    holds_claim: bool  # set only once it has claimed an action
    remembered: list[Memory]  # set only once it has decided one


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return find_token(token)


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
