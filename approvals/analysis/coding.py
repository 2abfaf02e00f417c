"""What a coding agent's own tools do: Bash, Read, Edit and the like.

They are known by name, but only in a call that says where the agent works.
"""

import re
from collections.abc import Iterator, Mapping
from difflib import unified_diff
from itertools import islice
from typing import Any

from approvals.analysis.facts import NOTHING, READ, SECRET, UNPARSED, Call, Facts, Flag, Kind, combined, unknown
from approvals.analysis.names import file_read, holds_secrets, is_secret, search_finds_secrets
from approvals.analysis.project import LONGEST_PATH, Project
from approvals.analysis.shell import analyse_shell

READERS = {"Read", "Glob", "Grep"}
EDITED_PATH = {"Write": "file_path", "Edit": "file_path", "MultiEdit": "file_path", "NotebookEdit": "notebook_path"}
IN_PROJECT = Facts.of(flags=[Flag.IN_PROJECT])
CODING_TOOLS = {"Bash", *READERS, *EDITED_PATH}
SANDBOX_OPTIONS = ("dangerouslyDisableSandbox", "allowed_domains")
REPLACES = "replaces"  # the annotation with the text that a Write replaces, or false if the file is new
PLAN_OR_MEMORY = "plan_or_memory"  # the annotation that repeats `file_path`, if that is the agent's plan or memory
MAX_LINES = 2_000  # of all the edits together, since difflib takes quadratic time
MAX_CHARACTERS = 100_000
Change = tuple[str, str, str]  # a heading, the text before and the text after


def analyse_coding(call: Call) -> Facts:
    project = Project.of(call)
    if call.tool == "Bash":
        return _command_facts(call.args, project)
    if facts := _plan_or_memory_facts(call, project):
        return facts
    if call.tool in READERS:
        return _read_facts(call, project)
    return _edit_facts(call.args.get(EDITED_PATH[call.tool]), project)


def edit_preview(call: Call) -> dict[str, Any] | None:
    """The diff that an edit would make. None for another call, or for an edit that is malformed or too large."""
    path = call.args.get(EDITED_PATH[call.tool]) if call.cwd and call.tool in EDITED_PATH else None
    if not isinstance(path, str) or not (changes := _changes(call)):
        return None
    if sum(1 + max(before.count("\n"), after.count("\n")) for _, before, after in changes) > MAX_LINES:
        return None
    diff = "\n".join([f"--- {path}", f"+++ {path}", *(line for change in changes for line in _diff_lines(*change))])
    preview = {"kind": "diff", "path": path, "diff": diff, "new": call.annotations.get(REPLACES) is False}
    return preview if len(diff) <= MAX_CHARACTERS else None


def _plan_or_memory_facts(call: Call, project: Project) -> Facts | None:
    """Only the caller knows where these are kept. They are no secrets, though their folder is hidden."""
    path = call.annotations.get(PLAN_OR_MEMORY)
    if not (isinstance(path, str) and path.endswith(".md") and len(path) <= LONGEST_PATH):
        return None
    if call.tool == "Read" and path == call.args.get("file_path"):
        return Facts.of(Kind.READ, paths=project.places(path), flags=[Flag.PLAN_OR_MEMORY])
    if call.tool in EDITED_PATH and path == call.args.get(EDITED_PATH[call.tool]):
        return _edit_facts(path, project) | Facts.of(flags=[Flag.PLAN_OR_MEMORY])
    return None


def _read_facts(call: Call, project: Project) -> Facts:
    path = call.args.get("file_path") if call.tool == "Read" else call.args.get("path") or "."
    if not isinstance(path, str) or not 0 < len(path) <= LONGEST_PATH:
        return UNPARSED
    if call.tool == "Glob":  # it shows names, never what is in them
        return Facts.of(Kind.READ, paths=project.places(path))
    places = project.places(path)
    finds_a_secret = call.tool == "Grep" and _finds_a_secret(call.args, places)
    return combined([READ, *map(file_read, places), SECRET if finds_a_secret else NOTHING])


def _finds_a_secret(args: Mapping[str, Any], places: set[str]) -> bool:
    """Whether a Grep may show a secret. Unless it is asked for their content, it gives only the names of files."""
    globs = list(filter(None, _globs(str(args.get("glob") or ""))))
    if any(map(is_secret, globs)) or any(map(holds_secrets, places)):
        return True
    picked = globs or [f"*.{args['type']}" if args.get("type") else str(args.get("path") or ".")]
    return args.get("output_mode") == "content" and search_finds_secrets(str(args.get("pattern")), picked)


def _edit_facts(path: object, project: Project) -> Facts:
    if not isinstance(path, str) or not 0 < len(path) <= LONGEST_PATH:
        return UNPARSED
    places = project.places(path)
    return Facts.of(Kind.WRITE, paths=places, targets=places) | (IN_PROJECT if project.contains(path) else NOTHING)


def _globs(text: str) -> list[str]:
    """The globs that include files, with `*.{key,pem}` spelled out."""
    found = []
    for start, choices, end in re.findall(r"([^\s,{]*)(?:\{([^}]*)\}([^\s,]*))?", text[:LONGEST_PATH]):
        found += [start + choice + end for choice in choices.split(",") if not start.startswith("!")]
    return found


def _command_facts(args: Mapping[str, Any], project: Project) -> Facts:
    if not isinstance(command := args.get("command"), str):
        return UNPARSED
    from approvals.analysis.shell.project_commands import with_project_flags  # loads tree-sitter

    facts = analyse_shell(command)
    has_left = project.start != project.folder and not project.contains(".")
    if any(project.is_secret(path) for path in facts.paths if has_left or path in project.links):
        facts |= SECRET
    if widened := [name for name in SANDBOX_OPTIONS if args.get(name)]:
        return facts | unknown(*widened)
    return with_project_flags(facts, command, project)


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


def _diff_lines(heading: str, before: str, after: str) -> Iterator[str]:
    """The hunks of one change. Line numbers are only shown where the whole file is known."""
    old, new = (text.split("\n") if text else [] for text in (before, after))
    for line in islice(unified_diff(old, new, lineterm=""), 2, None):
        yield f"@@ {heading} @@" if heading and line.startswith("@@") else line
