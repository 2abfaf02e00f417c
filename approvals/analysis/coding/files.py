"""A coding agent's tools for reading, searching and editing files."""

import re
from collections.abc import Mapping
from typing import Any

from approvals.analysis.coding.project import LONGEST_PATH, Project
from approvals.analysis.facts import NOTHING, READ, SECRET, UNPARSED, Call, Facts, Flag, Kind, combined
from approvals.analysis.places import file_read, holds_secrets, is_secret, search_finds_secrets

READERS = {"Read", "Glob", "Grep"}
EDITED_PATH = {"Write": "file_path", "Edit": "file_path", "MultiEdit": "file_path", "NotebookEdit": "notebook_path"}
IN_PROJECT = Facts.of(flags=[Flag.IN_PROJECT])


def read_facts(call: Call, project: Project) -> Facts:
    path = call.args.get("file_path") if call.tool == "Read" else call.args.get("path") or "."
    if not isinstance(path, str) or not 0 < len(path) <= LONGEST_PATH:
        return UNPARSED
    if call.tool == "Glob":  # it shows names, never what is in them
        return Facts.of(Kind.READ, paths=project.places(path))
    places = project.places(path)
    finds_a_secret = call.tool == "Grep" and _finds_a_secret(call.args, places)
    return combined([READ, *map(file_read, places), SECRET if finds_a_secret else NOTHING])


def _finds_a_secret(args: Mapping[str, Any], places: set[str]) -> bool:
    """Unless it is asked for their content, Grep gives only the names of files."""
    globs = list(filter(None, _globs(str(args.get("glob") or ""))))
    if any(map(is_secret, globs)) or any(map(holds_secrets, places)):
        return True
    picked = globs or [f"*.{args['type']}" if args.get("type") else str(args.get("path") or ".")]
    return args.get("output_mode") == "content" and search_finds_secrets(str(args.get("pattern")), picked)


def edit_facts(path: object, project: Project) -> Facts:
    if not isinstance(path, str) or not 0 < len(path) <= LONGEST_PATH:
        return UNPARSED
    places = project.places(path)
    return Facts.of(Kind.WRITE, paths=places, targets=places) | (IN_PROJECT if project.holds(path) else NOTHING)


def _globs(text: str) -> list[str]:
    """Those that pick files, with `*.{key,pem}` spelled out."""
    found = []
    for start, choices, end in re.findall(r"([^\s,{]*)(?:\{([^}]*)\}([^\s,]*))?", text[:LONGEST_PATH]):
        found += [start + choice + end for choice in choices.split(",") if not start.startswith("!")]
    return found
