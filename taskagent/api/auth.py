from django.http import HttpRequest
from ninja.security import HttpBearer

from taskagent.accounts.models import Token
from taskagent.accounts.tokens import find_token
from taskagent.api.limits import rates


class Request(HttpRequest):
    auth: Token
    holds_claim: bool  # set only once it has claimed an action


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        if found := find_token(token):
            rates.spend(found.digest)
        return found
