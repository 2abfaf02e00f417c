"""Keeps the digits of long decimals in structured content, which the SDK would round as it parses a message.

Such a result gets the copy in text that MCP asks servers to send. The SDK shows us a message unparsed only as it
decodes the bytes, so this is done by a text encoding: UTF-8 in every other respect.
"""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from approvals.values import exact_number

ENCODING = "taskagent_mcp"
MANY_DIGITS = re.compile(r"[\d.]{17}")
STRUCTURED = re.compile(r'"structuredContent"\s*:\s*')
LINE = re.compile(r"[^\r\n]+")


def with_exact_copy(text: str) -> str:
    """`text` is a message, perhaps after an event's `data:`. Anything else comes back as it is."""
    if not (STRUCTURED.search(text) and MANY_DIGITS.search(text)):
        return text
    with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
        start = text.index("{")
        message = json.loads(text[start:])
        result = message["result"]
        written = next(_spellings(result["structuredContent"], text), "")
        exact, blocks = json.loads(written, parse_float=exact_number), result.get("content") or []
        if exact != result["structuredContent"] and not any(_is_copy(block, exact) for block in blocks):
            result["content"] = [*blocks, {"type": "text", "text": written}]
            return text[:start] + json.dumps(message)
    return text


def _spellings(structured: Any, text: str) -> Iterator[str]:
    for key in STRUCTURED.finditer(text):
        value, end = json.JSONDecoder().raw_decode(text, key.end())
        if value == structured:
            yield text[key.end() : end]


def _is_copy(block: dict[str, Any], exact: Any) -> bool:
    with suppress(ValueError):
        return bool(json.loads(block.get("text", ""), parse_float=exact_number) == exact)
    return False


class _ByLine(codecs.IncrementalDecoder):
    def __init__(self, errors: str = "strict") -> None:
        super().__init__(errors)
        self._unfinished = bytearray()

    def decode(self, input: Any, final: bool = False) -> str:
        end = len(input) if final else max(input.rfind(b"\n"), input.rfind(b"\r")) + 1
        if not (end or final):
            self._unfinished += input
            return ""
        lines, self._unfinished = self._unfinished + input[:end], bytearray(input[end:])
        return LINE.sub(lambda line: with_exact_copy(line[0]), lines.decode(errors=self.errors))


_UTF_8 = codecs.lookup("utf-8")
codecs.register({ENCODING: codecs.CodecInfo(_UTF_8.encode, _UTF_8.decode, incrementaldecoder=_ByLine)}.get)
