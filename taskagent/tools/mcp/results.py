"""A server's answer as JSON, with its files put in the task's folder."""

import base64
import mimetypes
import re
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.mcp.content import complaint_in, said_in

Block = dict[str, Any]


def read_result(answer: dict[str, Any], folder: Folder) -> Any:
    blocks: list[Block] = answer.get("content") or []
    if answer.get("isError"):
        raise ToolError(complaint_in(answer))
    result, links = said_in(answer), [block for block in blocks if block["type"] == "resource_link"]
    extras = {
        "files": [_save(block, folder) for block in blocks if block["type"] in ("image", "audio", "resource")],
        "links": [link["uri"] for link in links],
        "link_titles": {link["uri"]: title for link in links if (title := _title(link))},
    }
    extras = {key: found for key, found in extras.items() if found}
    return {"result": result, **extras} if extras else result


def _title(link: Block) -> str:
    name = link.get("title") or link["name"]
    return ": ".join(filter(None, ["" if name in link["uri"] else name, link.get("description")]))


def _save(block: Block, folder: Folder) -> str:
    """The file's name, or why it was not kept: the call has happened, so it must not be reported as failed."""
    item = block.get("resource") or block
    encoded = item.get("blob") or item.get("data") or ""
    try:
        content = item["text"].encode() if "text" in item else base64.b64decode(encoded)
        name = _file_name(item, block["type"], content)
        folder.write(name, content)
    except (ToolError, ValueError) as error:
        return f"(not saved: {error})"
    return name


def _file_name(item: Block, kind: str, content: bytes) -> str:
    """With a hash of the content, so that a server can replace none of the task's files."""
    given = PurePosixPath(re.sub(r"[^\w./-]", "_", unquote(item.get("uri", "")).partition("?")[0]))
    fallback = mimetypes.guess_extension(item.get("mimeType") or "") or (".txt" if "text" in item else ".bin")
    return f"{given.stem.strip('.')[:60] or kind}-{sha256(content).hexdigest()[:8]}{given.suffix[:10] or fallback}"
