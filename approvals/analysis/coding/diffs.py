"""What a coding agent's edit would change, as the card shows it."""

from collections.abc import Iterator, Mapping
from difflib import unified_diff
from itertools import islice
from typing import Any

from approvals.analysis.coding.files import EDITED_PATH
from approvals.analysis.facts import Call

REPLACES = "replaces"  # the annotation with the text that a Write replaces, or false if the file is new
MAX_LINES = 2_000  # of all the edits together, since difflib takes quadratic time
MAX_CHARACTERS = 100_000

Change = tuple[str, str, str]  # a heading, the text before and the text after


def edit_preview(call: Call) -> dict[str, Any] | None:
    """None for any other call, and for an edit that is malformed or too large, whose arguments are shown instead."""
    path = call.args.get(EDITED_PATH[call.tool]) if call.cwd and call.tool in EDITED_PATH else None
    if not isinstance(path, str) or not (changes := _changes(call)):
        return None
    if sum(1 + max(before.count("\n"), after.count("\n")) for _, before, after in changes) > MAX_LINES:
        return None
    diff = "\n".join([f"--- {path}", f"+++ {path}", *(line for change in changes for line in _lines(*change))])
    preview = {"kind": "diff", "path": path, "diff": diff, "new": call.annotations.get(REPLACES) is False}
    return preview if len(diff) <= MAX_CHARACTERS else None


def _changes(call: Call) -> list[Change]:
    match call.tool, call.args:
        case "Write", {"content": str(content)}:
            present = call.annotations.get(REPLACES)
            if present is False or isinstance(present, str):
                return [("", present or "", content)]
            return [("in place of all that the file holds", "", content)]
        case "NotebookEdit", {"new_source": str(source)} if call.args.get("edit_mode") != "delete":
            return [(f"{call.args.get('edit_mode') or 'replace'} a cell", "", source)]
        case "Edit", edit:
            return _replacement(edit)
        case "MultiEdit", {"edits": list(edits)} if all(map(_replacement, edits)):
            return [change for edit in edits for change in _replacement(edit)]
    return []


def _replacement(edit: Mapping[str, Any]) -> list[Change]:
    match edit:
        case {"old_string": str(before), "new_string": str(after)}:
            return [("every occurrence" if edit.get("replace_all") else "one occurrence", before, after)]
    return []


def _lines(heading: str, before: str, after: str) -> Iterator[str]:
    """Line numbers are only shown where the whole file is known."""
    old, new = (text.split("\n") if text else [] for text in (before, after))
    for line in islice(unified_diff(old, new, lineterm=""), 2, None):
        yield f"@@ {heading} @@" if heading and line.startswith("@@") else line
