"""The calls that touch only Claude Code's own state: its bookkeeping tools, its plans and its auto-memory."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from taskagent.integrations.claude_code.project import real, repository
from taskagent.integrations.client import Json

TOOLS = {
    *("TodoWrite", "TodoRead", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop"),
    *("BashOutput", "KillShell", "KillBash", "EnterPlanMode", "ExitPlanMode", "AskUserQuestion", "ToolSearch"),
    *("CronList", "CronDelete", "ListMcpResourcesTool", "WaitForMcpServers", "ListAgents", "ListPlugins", "ListSkills"),
    *("ReportFindings", "SubagentHandback", "StructuredOutput", "EndConversation"),
}
FILE_TOOLS = {"Read", "Write", "Edit", "MultiEdit"}
INSTRUCTIONS = {"claude.md", "claude.local.md", "agents.md", "skill.md"}


def is_bookkeeping(tool: str, args: Json) -> bool:
    """These never reach the server, so a tool of another agent gains nothing from having one of their names."""
    if tool in ("Agent", "Task"):  # a subagent's calls come to the hook one by one, unless it runs elsewhere
        return args.get("isolation") != "remote"
    if tool == "EnterWorktree":  # with a path, it takes on that folder's settings
        return args.keys() <= {"name"}
    if tool == "ExitWorktree":
        return args.get("action") == "keep"
    return tool in TOOLS


def own_file(tool: str, args: Json, project: str) -> Json:
    """Names the call's file if it is a plan or a memory. The rules decide, since a memory steers later sessions."""
    path = args.get("file_path")
    is_own = tool in FILE_TOOLS and isinstance(path, str) and _is_plan_or_memory(path, project)
    return {"plan_or_memory": path} if is_own else {}


def _is_plan_or_memory(path: str, project: str) -> bool:
    """Whether it is a Markdown file directly in one of their folders, and no other file by way of a link."""
    try:
        file = Path(path).expanduser()
        if not (file.is_absolute() and path.isprintable()) or ".." in file.parts:
            return False
        if file.suffix != ".md" or file.name.casefold() in INSTRUCTIONS:
            return False
        if file.is_symlink() or (file.exists() and file.stat().st_nlink > 1):
            return False
        return real(file.parent) in _folders(project)
    except (OSError, RuntimeError, ValueError):
        return False


def _folders(project: str) -> list[Path]:
    """Links below the project and the configuration folder are not followed, as one could lead to Claude's commands."""
    moved = os.environ.get("CLAUDE_CONFIG_DIR")
    config = real(Path(moved or "~/.claude").expanduser())
    name = moved and os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME")
    name = name or re.sub("[^A-Za-z0-9]", "-", str(repository(project)))
    memory = _chosen_memory(config) or config / "projects" / name / "memory"
    return [config / "plans", real(project) / ".claude" / "plans", memory]


def _chosen_memory(config: Path) -> Path | None:
    """The user's own `autoMemoryDirectory`. A project's settings are not heeded, since they come with its code."""
    try:
        folder = Path(json.loads((config / "settings.json").read_bytes())["autoMemoryDirectory"]).expanduser()
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return real(folder) if folder.is_absolute() else None
