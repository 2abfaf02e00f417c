"""Where a server's tokens are kept, and the ones that this process has seen, which must not be passed on."""

import json
import re
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from taskagent.tools.mcp.oauth.options import OAuthOptions

if TYPE_CHECKING:
    from mcp.client.oauth import StoreKey

REMEMBERED = 8  # the present secrets, and those of the refresh before, which an answer on its way may quote
SHORTEST = 6

_seen: dict["TokenStore", list[str]] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class TokenStore(ABC):
    """The SDK's OAuthStore, for one server. Stores are equal if they lead to the same tokens."""

    options: OAuthOptions  # the client that the tokens were issued to

    @property
    def account(self) -> object:
        """Differs after each new sign-in, which may be to another account."""
        return None

    @property
    @abstractmethod
    def advice(self) -> str:
        """What a person must do when the server wants a new sign-in."""

    @abstractmethod
    async def read(self, key: "StoreKey") -> str | None: ...

    @abstractmethod
    async def swap(self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None) -> bool: ...

    async def get(self, key: "StoreKey") -> str | None:
        value = await self.read(key)
        self._remember(value)
        return value

    async def compare_and_set(self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None) -> bool:
        self._remember(value)
        return await self.swap(key, expected, value, ttl)

    @property
    def secrets(self) -> list[str]:
        return _seen.get(self, [])

    def hide(self, value: dict[str, Any]) -> dict[str, Any]:
        """A server's answer, without the tokens."""
        secrets = sorted(self.secrets, key=len, reverse=True)
        return _hidden(value, re.compile("|".join(map(re.escape, secrets)))) if secrets else value

    def _remember(self, value: str | None) -> None:
        if tokens := value and json.loads(value).get("tokens"):
            client_secret = (tokens["client"] or {}).get("client_secret") or self.options.client_secret
            found = (tokens["access_token"], tokens["refresh_token"], tokens["extra"].get("id_token"), client_secret)
            secrets = [secret for secret in found if isinstance(secret, str) and len(secret) >= SHORTEST]
            with _lock:
                _seen[self] = list(dict.fromkeys([*secrets, *self.secrets]))[:REMEMBERED]


def _hidden(value: Any, secrets: re.Pattern[str]) -> Any:
    match value:
        case str():
            return secrets.sub("[hidden]", value)
        case dict():
            return {_hidden(key, secrets): _hidden(item, secrets) for key, item in value.items()}
        case list():
            return [_hidden(item, secrets) for item in value]
    return value


def tokens_seen() -> set[str]:
    with _lock:
        return {secret for secrets in _seen.values() for secret in secrets}
