from django.http import HttpRequest
from ninja.security import HttpBearer

from taskagent.accounts.models import Token
from taskagent.accounts.tokens import find_token


class Request(HttpRequest):
    auth: Token


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return find_token(token)
