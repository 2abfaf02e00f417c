"""The grants in the database, from which every process takes its tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeVar

import anyio.to_thread
from django.db import connection

from approvals.encryption import decrypt, encrypt
from taskagent.tools.mcp.oauth.options import OAuthOptions
from taskagent.tools.mcp.oauth.store import TokenStore
from taskagent.tools.mcp.server import Server
from taskagent.tools.models import OAuthGrant

if TYPE_CHECKING:
    from mcp.client.oauth import StoreKey

T = TypeVar("T")


@dataclass(frozen=True)
class GrantStore(TokenStore):
    """Each write is one conditional update, so nothing is locked while the authorisation server is asked."""

    grant_id: int
    advice = "An admin must connect it again under Settings → Connections."

    @property
    def account(self) -> int:
        return self.grant_id

    async def read(self, key: "StoreKey") -> str | None:
        tokens: str | None = (await _off_the_loop(self._load))[1]["tokens"]
        return tokens

    async def swap(self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None) -> bool:
        def update() -> bool:
            sealed, content = self._load()
            unchanged = OAuthGrant.objects.filter(pk=self.grant_id, sealed=sealed)
            return content["tokens"] == expected and bool(unchanged.update(sealed=encrypt(content | {"tokens": value})))

        return await _off_the_loop(update)

    def _load(self) -> tuple[str, dict[str, Any]]:
        """Raises, since with no tokens the SDK would make the call as nobody."""
        from mcp.client.oauth import AuthorizationRequiredError

        if (grant := OAuthGrant.objects.filter(pk=self.grant_id).first()) is None:
            raise AuthorizationRequiredError("It was disconnected")
        if (content := decrypt(grant.sealed)) is None:
            raise AuthorizationRequiredError("Its tokens were saved under another secret key")
        return grant.sealed, content


def with_grants(servers: Sequence[Server]) -> list[Server]:
    """A new grant makes a server unequal to what it was, so every process connects to it afresh."""
    names = [server.name for server in servers if server.may_use_oauth]
    grants = {(grant.server, grant.address): grant for grant in OAuthGrant.objects.filter(server__in=names)}
    return [_granted(server, grants.get((server.name, address_of(server.url)))) for server in servers]


def address_of(url: str) -> str:
    return sha256(ascii(url).encode()).hexdigest()


def options_of(content: dict[str, Any]) -> OAuthOptions:
    """The client and scopes that a grant was asked for with."""
    return OAuthOptions(
        client_id=content["client_id"], client_secret=content["secret"], scopes=tuple(content["scopes"])
    )


def has_lapsed(grant: OAuthGrant) -> bool:
    """As far as is known without asking the server."""
    from mcp.client.oauth import StoredTokens

    tokens = (decrypt(grant.sealed) or {}).get("tokens")
    return not tokens or StoredTokens.model_validate_json(tokens).status.state != "authorized"


def _granted(server: Server, grant: OAuthGrant | None) -> Server:
    """The entry's secret for the grant's client comes first, as it may be newer."""
    if grant is None:
        return server
    options, content = server.oauth, decrypt(grant.sealed)
    if content and not (options.client_secret and options.client_id == content["client_id"]):
        options = options_of(content)
    return replace(server, tokens=GrantStore(options, grant.pk))


async def _off_the_loop(query: Callable[[], T]) -> T:
    def run() -> T:
        try:
            return query()
        finally:
            connection.close()  # or each passing thread would keep one of the pool's

    return await anyio.to_thread.run_sync(run)
