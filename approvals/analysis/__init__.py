"""Turns a call into facts. Nothing here runs a call or touches the database."""

import logging

from approvals.analysis.coding import CODING_TOOLS, analyse_coding
from approvals.analysis.facts import UNPARSED, Call, Facts, Flag, Kind
from approvals.analysis.shell import analyse_shell
from approvals.analysis.sql import analyse_sql
from approvals.analysis.tools import analyse_tool
from approvals.analysis.web_fetch import plain_fetch

__all__ = ["Call", "Facts", "Flag", "Kind", "analyse"]

logger = logging.getLogger(__name__)


def analyse(call: Call) -> Facts:
    """Never raises: a call that cannot be analysed is unknown, so a person is asked."""
    try:
        return _analyse(call)
    except Exception:
        logger.exception("Could not analyse a call to %r", call.tool)
        return UNPARSED


def _analyse(call: Call) -> Facts:
    if call.cwd and call.tool in CODING_TOOLS:
        return analyse_coding(call)
    match call.tool, call.args:
        case "shell", {"command": str(command)}:
            return analyse_shell(command)
        case "sql", {"query": str(query)} if isinstance(call.args.get("dialect"), str | None):
            return analyse_sql(query, call.args.get("dialect"), any_quoting=True)
        case "shell" | "sql", _:
            return UNPARSED
    facts = analyse_tool(call)
    return facts | plain_fetch(call, facts)
