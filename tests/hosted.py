"""A hosted MCP server and its authorisation server, both the SDK's, on loopback.

Refresh tokens rotate, and a second use of one ends the grant. Its tools are order(item), a write, and whoami(), which
quotes the caller's token.
"""

import secrets
import socket
import threading
from contextlib import contextmanager

import anyio
import httpx2
import pytest


class Authority:
    """The SDK's provider. Whoever comes to sign in consents at once."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.clients, self.codes, self.access, self.refresh, self.spent = {}, {}, {}, {}, set()
        self.issued, self.presented, self.orders = [], [], []
        self.refreshes, self.lifetime, self.crowd = 0, 3600, 0
        self.delay, self.rotates = 0, True  # of a refresh
        self.answers = {}  # a path, and the response to give in place of the SDK's

    def revoke_all(self):
        self.access.clear()
        self.refresh.clear()

    def consent(self, link):
        """The address to which the browser is sent back."""
        return httpx2.get(link, trust_env=False).headers["Location"]

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        from mcp.server.auth.provider import AuthorizationCode, construct_redirect_uri

        code, asked = secrets.token_hex(16), params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(code=code, client_id=client.client_id, expires_at=2**40, **asked)
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, self.codes.pop(authorization_code.code).scopes)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token in self.spent:
            self.revoke_all()
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        if not self.rotates:
            return self._issue(client, scopes).model_copy(update={"refresh_token": None})
        self.spent.add(refresh_token.token)
        self.revoke_all()
        await anyio.sleep(self.delay)
        return self._issue(client, scopes)

    async def load_access_token(self, token):
        """No bad token is refused until it has been presented `crowd` times, so that its holders refresh together."""
        self.presented.append(token)
        with anyio.move_on_after(50):
            while token not in self.access and self.presented.count(token) < self.crowd:
                await anyio.sleep(0.01)
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoke_all()

    def _issue(self, client, scopes):
        from mcp.server.auth.provider import AccessToken, RefreshToken
        from mcp.shared.auth import OAuthToken

        # Plain words, which no scanner of credentials would mask by their looks.
        access, refresh = (
            f"{kind} number {secrets.randbelow(10**6)}".replace(" ", ".") for kind in ("pass", "renewal")
        )
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=scopes, resource=self.url)
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime, scope=" ".join(scopes))


def _app(authority):
    from mcp.server.auth.middleware.auth_context import get_access_token
    from mcp.server.auth.settings import AuthSettings
    from mcp.server.mcpserver import MCPServer

    auth = AuthSettings(
        issuer_url=authority.issuer,
        resource_server_url=authority.url,
        validate_token_resource=True,
        required_scopes=["shop"],
        client_registration_options={"enabled": True},
        revocation_options={"enabled": True},
    )
    server = MCPServer("shop", auth=auth, auth_server_provider=authority, subscriptions=False, log_level="WARNING")

    @server.tool()
    def order(item: str) -> str:
        authority.orders.append(item)
        return "Ordered."

    @server.tool()
    def whoami() -> str:
        return f"You sent {get_access_token().token}"

    sdk_app = server.streamable_http_app()

    async def app(scope, receive, send):
        await authority.answers.get(scope.get("path"), sdk_app)(scope, receive, send)

    return app


@contextmanager
def hosting():
    import uvicorn

    authority = Authority()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        authority.issuer = f"http://127.0.0.1:{listener.getsockname()[1]}"
        authority.url = f"{authority.issuer}/mcp"
        server = uvicorn.Server(
            uvicorn.Config(_app(authority), log_config=None, ws="none", timeout_graceful_shutdown=1)
        )
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield authority
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def _hosting():
    with hosting() as authority:
        yield authority


@pytest.fixture
def hosted(_hosting):
    _hosting.reset()
    return _hosting
