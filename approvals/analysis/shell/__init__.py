"""What a shell command does.

Text to commands    syntax, tree, simple, scanner, heredocs, words
Commands to facts   commands, programs, arguments, roles, effects, sweeping, variables, awk, sed
Carried along       scope, trail
"""

from approvals.analysis.facts import UNPARSED, Facts
from approvals.analysis.limits import MAX_CHARACTERS, TOO_LARGE, TooLargeError
from approvals.analysis.shell.scope import Scope

__all__ = ["analyse_shell"]


def analyse_shell(command: str) -> Facts:
    if len(command) > MAX_CHARACTERS:
        return TOO_LARGE
    from approvals.analysis.shell.commands import script_facts  # loads tree-sitter

    try:
        facts = script_facts(command, Scope())
    except TooLargeError:
        return TOO_LARGE
    return facts if facts.kinds else facts | UNPARSED
