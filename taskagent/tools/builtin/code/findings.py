"""Ruff's findings on some texts. It sees only copies of them, and no settings but ours."""

import ast
import json
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruff import find_ruff_bin  # type: ignore[import-untyped]

from taskagent.tools.builtin.code.edits import Edit, edited, lines_of
from taskagent.tools.errors import ToolError

SECONDS = 60
MAX_EDIT_CHARACTERS = 1000
MAX_EXCERPT_CHARACTERS = 200
SYNTAX = "invalid-syntax"
SEVERITIES = {"high": (SYNTAX, "E9", "F6", "F7", "F82"), "medium": ("F4", "F8", "B0", "B9", "E722"), "low": ("",)}


@dataclass(frozen=True)
class Finding:
    type: str
    place: str
    severity: str
    problem: str
    suggestion: str
    excerpt: str
    edit: Edit | None


def find(texts: Mapping[str, str], rules: Sequence[str]) -> list[Finding]:
    """The gravest first. All their edits can be made together."""
    reports: dict[str, list[dict[str, Any]]] = {path: [] for path in texts}
    for path, report in _run_ruff(texts, rules):
        reports[path].append(report)
    found = [finding for path, text in texts.items() for finding in _in_file(path, text, reports[path])]
    return sorted(found, key=lambda finding: list(SEVERITIES).index(finding.severity))


def _run_ruff(texts: Mapping[str, str], rules: Sequence[str]) -> list[tuple[str, dict[str, Any]]]:
    options = ["--isolated", "--no-cache", "--no-respect-gitignore", "--exit-zero", "--output-format=json"]
    with TemporaryDirectory(prefix="taskagent-") as scratch:
        root = Path(scratch).resolve()
        for path, text in texts.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text.encode())
        command = [find_ruff_bin(), "check", *options, "--config=exclude=[]", f"--select={','.join(rules)}", "."]
        try:
            done = subprocess.run(command, cwd=root, env={}, capture_output=True, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            raise ToolError(f"Ruff was stopped after {SECONDS} seconds. Lint a smaller folder.") from None
    if done.returncode:
        raise ToolError(f"Ruff refused. {done.stderr.decode(errors='replace')[:500].strip()}")
    return [(Path(one["filename"]).relative_to(root).as_posix(), one) for one in json.loads(done.stdout)]


def _in_file(path: str, text: str, reports: list[dict[str, Any]]) -> list[Finding]:
    lines = [*lines_of(text), ""]
    found = [_finding(path, lines, report) for report in reports]
    kept = _compatible(text, [finding.edit for finding in found if finding.edit])
    return [finding if finding.edit in kept else replace(finding, edit=None) for finding in found]


def _finding(path: str, lines: list[str], report: dict[str, Any]) -> Finding:
    code, row, fix = report["code"] or SYNTAX, report["location"]["row"], report["fix"] or {}
    return Finding(
        type=code,
        place=f"{path}:{row}",
        severity=next(severity for severity, starts in SEVERITIES.items() if code.startswith(starts)),
        problem=report["message"],
        suggestion=fix.get("message") or f"See {report['url'] or 'the line'}",
        excerpt=lines[row - 1].rstrip("\n")[:MAX_EXCERPT_CHARACTERS],
        edit=_edit(path, lines, fix["edits"]) if fix.get("applicability") == "safe" else None,
    )


def _edit(path: str, lines: list[str], changes: list[dict[str, Any]]) -> Edit | None:
    """Ruff's changes, which come in order and go by columns, as one edit of whole lines."""
    first, end = changes[0]["location"]["row"], changes[-1]["end_location"]
    takes_its_line_end = end["column"] == 1 and end["row"] > first and changes[-1]["content"][-1:] in ("", "\n")
    is_whole = takes_its_line_end and (changes[-1]["content"] or changes[-1]["location"]["column"] == 1)
    old = new = "".join(lines[first - 1 : end["row"] - bool(is_whole)])
    for change in reversed(changes):
        start, stop = (_offset(lines, first, change[side]) for side in ("location", "end_location"))
        new = new[:start] + change["content"] + new[stop:]
    return Edit(path, first, old, new) if old and len(old + new) <= MAX_EDIT_CHARACTERS else None


def _offset(lines: list[str], first: int, location: dict[str, int]) -> int:
    return sum(map(len, lines[first - 1 : location["row"] - 1])) + location["column"] - 1


def _compatible(text: str, edits: list[Edit]) -> set[Edit]:
    """Each fix is safe alone, but two can share a line, or empty a block between them. The rest wait for a next run."""
    kept: list[Edit] = []
    for edit in sorted(edits):
        if not (kept and edit.clashes_with(kept[-1])):
            kept.append(edit)
    return set(kept if len(kept) < 2 or _parses(edited(text, kept)) else kept[:1])


def _parses(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
