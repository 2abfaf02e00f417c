"""OAuth for the servers behind the gateway, which has no database: its tokens are in a folder beside its file."""

import shlex
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from mcp.client.oauth import (
    FileOAuthStore,
    OAuthError,
    PreRegistrationRequiredError,
    StoreKey,
    authorize_in_browser,
    issuer_hash,
)

from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.oauth.client import auth_for, in_words
from taskagent.tools.mcp.oauth.options import OAuthOptions
from taskagent.tools.mcp.oauth.store import TokenStore
from taskagent.tools.mcp.server import Server


@dataclass(frozen=True)
class FolderStore(TokenStore):
    config: Path
    server: str
    agent_token: str = field(repr=False)

    @property
    def advice(self) -> str:
        command = shlex.join(["taskagent", "gateway", str(self.config), "--sign-in", self.server])
        return f"On the gateway's machine, a person must run: {command}"

    async def read(self, key: StoreKey) -> str | None:
        """Reading would make the folder, which most gateways neither need nor may."""
        return await self._file().get(self._own(key)) if self._folder.exists() else None

    async def swap(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None) -> bool:
        return await self._file().compare_and_set(self._own(key), expected, value, ttl)

    @property
    def _folder(self) -> Path:
        return self.config.with_suffix(".oauth")

    def _file(self) -> FileOAuthStore:
        return FileOAuthStore(self._folder, encryption_key=sha256(f"oauth:{self.agent_token}".encode()).hexdigest())

    def _own(self, key: StoreKey) -> StoreKey:
        """Two entries with one URL, or two agents with one file, may be signed in to different accounts."""
        agent = sha256(f"agent:{self.agent_token}".encode()).hexdigest()
        return replace(key, id=f"{agent}/{self.server}/{key.id}")


def with_tokens(server: Server, config: Path, agent_token: str) -> Server:
    store = FolderStore(server.oauth, config.absolute(), server.name, agent_token)
    return replace(server, tokens=store) if server.may_use_oauth else server


async def sign_in(server: Server) -> str:
    """Opens this machine's browser. A gateway that is running finds the tokens by itself."""
    store, options = _store_of(server), server.oauth
    callback = f"http://127.0.0.1:{options.callback_port}/{{issuer_hash}}/callback"
    try:
        issuer = (await auth_for(server.url, OAuthOptions(), store).discover()).authorization_server.issuer
        await authorize_in_browser(auth_for(server.url, options, store, issuer, callback))
    except PreRegistrationRequiredError as error:
        raise ToolError(
            f"{error.issuer} does not let programs register themselves. Create an OAuth app there with the redirect "
            f"URI http://127.0.0.1:PORT/{issuer_hash(error.issuer)}/callback, and give the entry its client: "
            '"oauth": {"clientId": "…", "callbackPort": PORT}'
        ) from None
    except OAuthError as error:
        raise ToolError(f"{server} was not signed in to. {server.scrub(in_words(error))}") from None
    return f"Signed in to {server.name}."


async def sign_out(server: Server) -> str:
    auth = auth_for(server.url, server.oauth, _store_of(server))
    try:
        if not await auth.get_tokens():
            return f"Nobody is signed in to {server.name} with this TASKAGENT_TOKEN."
        is_revoked = await auth.delete_tokens()
    except OAuthError as error:
        raise ToolError(f"{server} was not signed out of. {in_words(error)}") from None
    doubt = "" if is_revoked else " The service did not confirm that the tokens are revoked."
    return f"Signed out of {server.name}.{doubt}"


def _store_of(server: Server) -> TokenStore:
    if server.tokens is None:
        raise ToolError("OAuth is for a server with a URL and no Authorization header, unless its entry turns it off.")
    return server.tokens
