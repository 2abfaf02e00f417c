"""What the tools that save a file share: whether that creates or overwrites, and keeping to what was granted."""

import hashlib
from collections.abc import Iterable
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.analysis.facts import combined
from approvals.analysis.places import file_read
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder, is_shared
from taskagent.tools.tool import Grant, Inspection

SAVES = {Kind.CREATE, Kind.WRITE}


def present_content(folder: Folder, name: str) -> bytes | None:
    return folder.read(name) if folder.exists(name) else None


def fingerprint(content: bytes | None) -> str | None:
    """Goes into a preview as `replaces`."""
    return None if content is None else hashlib.sha256(content).hexdigest()


def saving_facts(name: str, present: bytes | None) -> Facts:
    kind = Kind.CREATE if present is None and not is_shared(name) else Kind.WRITE
    return Facts.of(kind, paths=[name], targets=[name])


def reading(folder: Folder, names: Iterable[str]) -> Inspection:
    """Pins the files that a call takes in."""
    pinned = {name: folder.pin(name) for name in names}
    return Inspection(combined([Facts.of(Kind.READ), *map(file_read, pinned)]), files=pinned)


def making(folder: Folder, name: str, source: Inspection) -> Inspection:
    """A call that saves `name`, made from what `source` reads."""
    present = present_content(folder, name)
    preview = {"kind": "file", "path": name, "replaces": fingerprint(present)}
    return Inspection(saving_facts(name, present) | (source.facts or Facts()), preview, source.files)


def check_unchanged(grant: Grant, name: str, present: bytes | None) -> None:
    if grant.preview and grant.preview["replaces"] != fingerprint(present):
        raise ToolError(f"{name} has changed since this call was made, so it was left alone. Look at it again.")


def save(grant: Grant, name: str, content: bytes) -> dict[str, Any]:
    present = present_content(grant.folder, name)
    if present != content:
        if grant.facts["kind"] == Kind.CREATE and saving_facts(name, present).kind != Kind.CREATE:
            raise ToolError(
                f"{name} exists now, and this call was only allowed to create it. Call again to replace it."
            )
        check_unchanged(grant, name, present)
        grant.folder.write(name, content)
    return {"path": name, "size": len(content)}
