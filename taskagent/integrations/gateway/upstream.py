"""The servers behind the gateway, their tools, and signing in to them."""

import logging
import shlex
import socket
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import pbkdf2_hmac, sha256
from pathlib import Path
from time import monotonic
from typing import Any

from mcp.client.oauth import (
    FileOAuthStore,
    OAuthError,
    PreRegistrationRequiredError,
    StoreKey,
    authorize_in_browser,
    issuer_hash,
)

from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.config_file import read_file
from taskagent.tools.mcp.names import may_be_of
from taskagent.tools.mcp.oauth import OAuthOptions, TokenStore
from taskagent.tools.mcp.oauth_client import auth_for, describe_oauth_error
from taskagent.tools.mcp.server import Server
from taskagent.tools.mcp.session import Link

# Some clients list tools only once, so the first list waits for slow servers: a little less than the usual 30 s limit.
FIRST_LIST_SECONDS = 25.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class UpstreamTool:
    name: str
    listed: dict[str, Any]
    link: Link

    def run(self, args: dict[str, Any]) -> dict[str, Any]:
        now = self.link.tools().get(self.name)
        if now is None or _defaults(now["inputSchema"]) != _defaults(self.listed["inputSchema"]):
            raise ToolError(f"The tool {self.name} has changed since the call was made, so it did not run.")
        return self.link.call(self.listed["name"], args)


class Upstream:
    def __init__(self, servers: list[Server]) -> None:
        self.links = [Link(server, FIRST_LIST_SECONDS) for server in servers]
        self._problems: list[str] = []

    def reach(self) -> None:
        """Waits for servers on their first start, tries again those that are down, and logs each new problem."""
        logged = self._problems
        self._problems = [problem for link in self.links for problem in link.problems() + link.notes()]
        for problem in self._problems:
            if problem not in logged:
                logger.warning(problem)

    def tools(self) -> list[UpstreamTool]:
        """The tools that are known so far, without waiting."""
        return [UpstreamTool(name, listed, link) for link in self.links for name, listed in link.known().items()]

    def find(self, name: str) -> UpstreamTool | None:
        found = (UpstreamTool(name, listed, link) for link in self._owners(name) if (listed := link.tools().get(name)))
        return next(found, None)

    def why_missing(self, name: str) -> str:
        return " ".join(problem for link in self._owners(name) if not link.known() for problem in link.problems())

    def instructions(self, seconds: float) -> dict[str, str]:
        """The instructions of each server that starts within that time."""
        deadline = monotonic() + seconds
        said = {link.server.name: link.instructions(max(0, deadline - monotonic())) for link in self.links}
        return {name: text for name, text in said.items() if text}

    def close(self) -> None:
        for link in self.links:
            link.retire()

    def _owners(self, name: str) -> list[Link]:
        """The links that may have a tool of this name, so that no call waits for another server's start."""
        return [link for link in self.links if may_be_of(link.server.name, name)]


@cache
def runner_of(server: Server) -> str:
    """Names the server to taskagent, so that an undo comes only to a gateway that has the very same one.

    A key picks the account, so it counts too. The hash is slow, so that a weak key is hard to guess from it.
    """
    here = [] if server.url else [socket.gethostname(), str(Path(server.cwd).resolve())]
    parts = [server.name, server.command, server.args, server.env, server.url, server.headers, *here]
    return pbkdf2_hmac("sha256", ascii(parts).encode(), b"taskagent.gateway", 20_000).hex()


def read_servers(path: Path, own_tokens: Collection[str]) -> list[Server]:
    """Reads an mcp.json. A bad entry is logged, and leaves the others working."""
    if not path.exists():
        raise ToolError(f"{path} does not exist.")
    config, servers = read_file(path), []
    for server in config.servers:
        if any(token and token in text for token in own_tokens for text in _what_it_is_given(server)):
            config.problems.append(f"{server} is left out, as its entry would give it the gateway's own token.")
        else:
            servers.append(server)
    if not servers:
        raise ToolError(" ".join(config.problems) or f"{path} names no server.")
    for problem in config.problems + config.notes:
        logger.warning(problem)
    return servers


@dataclass(frozen=True)
class FolderStore(TokenStore):
    """Keeps OAuth tokens in a folder beside the mcp.json, since the gateway has no database."""

    config: Path
    server: str
    agent_token: str = field(repr=False)

    @property
    def advice(self) -> str:
        command = shlex.join(["taskagent", "gateway", str(self.config), "--sign-in", self.server])
        return f"On the gateway's machine, a person must run: {command}"

    async def read(self, key: StoreKey) -> str | None:
        """Reads a value without making the folder, which most gateways do not need and may not make."""
        return await self._file().get(self._own(key)) if self._folder.exists() else None

    async def swap(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None) -> bool:
        return await self._file().compare_and_set(self._own(key), expected, value, ttl)

    @property
    def _folder(self) -> Path:
        return self.config.with_suffix(".oauth")

    def _file(self) -> FileOAuthStore:
        return FileOAuthStore(self._folder, encryption_key=sha256(f"oauth:{self.agent_token}".encode()).hexdigest())

    def _own(self, key: StoreKey) -> StoreKey:
        """Makes a key specific to the entry and the agent, which may each be signed in to a different account."""
        agent = sha256(f"agent:{self.agent_token}".encode()).hexdigest()
        return replace(key, id=f"{agent}/{self.server}/{key.id}")


def with_tokens(server: Server, config: Path, agent_token: str) -> Server:
    store = FolderStore(server.oauth, config.absolute(), server.name, agent_token)
    return replace(server, tokens=store) if server.may_use_oauth else server


async def sign_in(server: Server) -> str:
    """Signs in with this machine's browser. A gateway that is running finds the tokens by itself."""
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
        raise ToolError(f"{server} was not signed in to. {server.scrub(describe_oauth_error(error))}") from None
    return f"Signed in to {server.name}."


async def sign_out(server: Server) -> str:
    auth = auth_for(server.url, server.oauth, _store_of(server))
    try:
        if not await auth.get_tokens():
            return f"Nobody is signed in to {server.name} with this TASKAGENT_TOKEN."
        is_revoked = await auth.delete_tokens()
    except OAuthError as error:
        raise ToolError(f"{server} was not signed out of. {describe_oauth_error(error)}") from None
    doubt = "" if is_revoked else " The service did not confirm that the tokens are revoked."
    return f"Signed out of {server.name}.{doubt}"


def _defaults(schema: Any, place: str = "") -> dict[str, Any]:
    """A schema's defaults by their place. They are not sent with a call, but the rules and approver went by them."""
    parts = schema.items() if isinstance(schema, dict) else enumerate(schema) if isinstance(schema, list) else ()
    found: dict[str, Any] = {}
    for key, part in parts:
        found |= {place: part} if key == "default" else _defaults(part, f"{place}/{key}")
    return found


def _what_it_is_given(server: Server) -> list[str]:
    values = (value for _, value in (*server.env, *server.headers))
    return [server.command, server.url, *server.args, *values, server.oauth.client_id, server.oauth.client_secret]


def _store_of(server: Server) -> TokenStore:
    if server.tokens is None:
        raise ToolError("OAuth is for a server with a URL and no Authorization header, unless its entry turns it off.")
    return server.tokens
