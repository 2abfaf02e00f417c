"""Tells open pages that something has changed. They then fetch it, so the socket carries no content."""

from typing import Any

from channels.auth import AuthMiddlewareStack, get_user
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.http.request import split_domain_port, validate_host

from taskagent import live
from taskagent.accounts.sessions import SIGNED_OUT, account_group


class PageSocket(AsyncJsonWebsocketConsumer):
    is_signed_out = False

    async def connect(self) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        is_ours = is_our_origin(headers.get("origin", ""), headers.get("host", ""))
        user: Any = self.scope["user"]
        if not is_ours or not getattr(user, "is_operator", False):
            await self.close()
            return
        live.listen_here()
        self.groups = [live.PAGES, account_group(user.pk)]  # Channels leaves these on disconnecting
        await self._join_groups()
        await self.accept()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        """A page's heartbeat. It ends the socket of someone who has since signed out or lost their role."""
        scope: Any = {"session": SessionStore(self.scope["session"].session_key)}
        if getattr(await get_user(scope), "is_operator", False):
            await self._join_groups()  # a membership lapses after a day
        else:
            await self.close()

    async def dispatch(self, message: dict[str, Any]) -> None:
        """A push needs no database, so it skips the thread on which Channels tidies connections for each socket."""
        await (self.push if message["type"] == "push" else super().dispatch)(message)

    async def push(self, message: dict[str, Any]) -> None:
        if message["topic"] == SIGNED_OUT:
            self.is_signed_out = True
            await self.close()
        elif not self.is_signed_out:
            await self.send_json({name: value for name, value in message.items() if name != "type"})

    async def _join_groups(self) -> None:
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)


def is_our_origin(origin: str, host: str) -> bool:
    """The port counts: cookies are shared with every other server on the same host."""
    if origin == settings.PUBLIC_URL:
        return True
    return origin in (f"http://{host}", f"https://{host}") and validate_host(
        split_domain_port(host)[0], settings.ALLOWED_HOSTS
    )


application = AuthMiddlewareStack(PageSocket.as_asgi())
