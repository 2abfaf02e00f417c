"""Tells agents when the gateway's tools have changed, as each revision of MCP does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

import anyio
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ServerEvent, ToolsListChanged
from mcp_types import NotificationParams

from taskagent.integrations.gateway.holding import in_thread
from taskagent.integrations.gateway.upstream import Upstream, UpstreamTool

LOOK_SECONDS = 0.5
LOOKS_PER_RETRY = 60  # trying a server that is down starts a process, so that is done less often


class AnnouncingServer(Server[Any]):
    def __init__(self, name: str, upstream: Upstream, **options: Any) -> None:
        self._upstream = upstream
        self._bus = InMemorySubscriptionBus()
        self._known: list[UpstreamTool] | None = None  # until an agent has asked
        super().__init__(name, lifespan=self._watching, on_subscriptions_listen=ListenHandler(self._bus), **options)
        self.add_notification_handler("notifications/initialized", NotificationParams, self._tell_session)

    def create_initialization_options(self, *args: Any, **options: Any) -> InitializationOptions:
        """The SDK's HTTP transport calls this with no arguments, and has no other way to be given them."""
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def tools(self) -> list[UpstreamTool]:
        await in_thread(self._upstream.reach)
        return await self._look()

    async def _look(self) -> list[UpstreamTool]:
        tools = await in_thread(self._upstream.tools)
        before, self._known = self._known, tools
        if before not in (None, tools):
            await self._bus.publish(ToolsListChanged())
        return tools

    @asynccontextmanager
    async def _watching(self, server: Server[Any]) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._watch)
            yield
            tasks.cancel_scope.cancel()

    async def _watch(self) -> None:
        for looks in count(1):
            await anyio.sleep(LOOK_SECONDS)
            if self._known is not None:
                await (self._look() if looks % LOOKS_PER_RETRY else self.tools())

    async def _tell_session(self, context: ServerRequestContext[Any, Any], params: NotificationParams) -> None:
        """Before 2026-07-28 a client did not subscribe. This runs until the end of its session cancels it."""
        sink, events = anyio.create_memory_object_stream[ServerEvent](1)

        def deliver(event: ServerEvent) -> None:
            with suppress(anyio.WouldBlock):  # one notice is already waiting
                sink.send_nowait(event)

        with sink, events:
            unsubscribe = self._bus.subscribe(deliver)
            try:
                async for _ in events:
                    await context.session.send_tool_list_changed()
            finally:
                unsubscribe()
