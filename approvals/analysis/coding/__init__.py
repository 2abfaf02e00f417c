"""What a coding agent's own tools do. They are known by name, but only in a call that says where the agent works."""

from approvals.analysis.coding.commands import command_facts
from approvals.analysis.coding.files import EDITED_PATH, READERS, edit_facts, read_facts
from approvals.analysis.coding.project import Project
from approvals.analysis.facts import Call, Facts

__all__ = ["CODING_TOOLS", "analyse_coding"]

CODING_TOOLS = {"Bash", *READERS, *EDITED_PATH}


def analyse_coding(call: Call) -> Facts:
    project = Project.of(call)
    if call.tool == "Bash":
        return command_facts(call.args, project)
    if call.tool in READERS:
        return read_facts(call, project)
    return edit_facts(call.args.get(EDITED_PATH[call.tool]), project)
