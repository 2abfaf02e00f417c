"""Middleware that mends a server's answers before the SDK judges them by the letter of the protocol."""

import json
from dataclasses import replace
from typing import Any

import anyio
from mcp.client import MCPMessage, SendNext
from mcp_types import ContentBlock
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import TypeAdapter, ValidationError

from taskagent.tools.mcp.listing import OddTool, mended

MAX_ROUNDS = 20
PAUSE_SECONDS = 0.25

_BLOCK: TypeAdapter[ContentBlock] = TypeAdapter(ContentBlock)


class NeedsInput(Exception):
    """The server has not carried out the call, and would need an answer first. The message is what it asks."""


class Unfinished(Exception):
    """The server kept asking to be called again."""


class Mender:
    def __init__(self) -> None:
        self.named: set[str] = set()  # of the latest listing, like the next
        self.odd: list[str] = []

    async def __call__(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        if message.method == "tools/call":
            return _mended_result(await _completed(message, call_next), message.context.protocol_version)
        result = await call_next(message)
        if message.method == "tools/list" and isinstance(result.get("tools"), list):
            if not message.params.get("cursor"):
                self.named, self.odd = set(), []
            return result | {"tools": self._mended_tools(result["tools"])}
        return result

    def _mended_tools(self, listing: list[Any]) -> list[dict[str, Any]]:
        tools = []
        for listed in listing:
            try:
                tools.append(mended(listed))
            except OddTool as odd:
                self.odd.append(str(odd))
        self.named |= {tool["name"] for tool in tools}
        return tools


async def _completed(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """A server that hands back only its state wants the same call continued, which repeats nothing."""
    for _ in range(MAX_ROUNDS):
        result = await call_next(message)
        if result.get("resultType") != "input_required":
            return result
        if result.get("inputRequests") or result.get("requestState") is None:
            raise NeedsInput(_questions(result.get("inputRequests")))
        message = replace(message, params={**message.params, "requestState": result["requestState"]})
        await anyio.sleep(PAUSE_SECONDS)
    raise Unfinished


def _questions(requests: Any) -> str:
    questions = []
    for request in requests.values() if isinstance(requests, dict) else ():
        match request:
            case {"params": {"message": str(text), "url": str(url)}}:
                questions.append(f"{text} ({url})")
            case {"params": {"message": str(text)}} | {"method": str(text)}:
                questions.append(text)
    return " ".join(questions)


def _mended_result(result: dict[str, Any], version: str | None) -> dict[str, Any]:
    """What MCP has no form for is passed on as text. An answer that says nothing at all stays unreadable."""
    content, structured = result.get("content"), result.get("structuredContent")
    if "content" not in result and structured is None and "isError" not in result:
        return result
    blocks = content if isinstance(content, list) else [] if content is None else [content]
    if not isinstance(structured, dict | None) and version not in MODERN_PROTOCOL_VERSIONS:
        structured = {"result": structured}  # as the SDKs of that time wrap it
    return result | {"content": [_mended_block(block) for block in blocks], "structuredContent": structured}


def _mended_block(block: Any) -> Any:
    try:
        return _BLOCK.validate_python(block, by_name=False).model_dump(mode="json", by_alias=True, exclude_none=True)
    except ValidationError:
        return {"type": "text", "text": block if isinstance(block, str) else json.dumps(block, ensure_ascii=False)}
