"""What a shell command does.

Text to commands    syntax, tree, simple, scanner, heredocs, words
Commands to facts   commands, programs, arguments, roles, effects, sweeping, leaks, targets, variables, awk, sed
Carried along       scope, trail
"""

from approvals.analysis.facts import SECRET, UNPARSED, Facts
from approvals.analysis.limits import MAX_CHARACTERS, TOO_LARGE, TooLargeError
from approvals.analysis.shell.scope import Scope

__all__ = ["analyse_shell"]


def analyse_shell(command: str) -> Facts:
    if len(command) > MAX_CHARACTERS:
        return TOO_LARGE
    from approvals.analysis.shell.commands import script_facts  # loads tree-sitter
    from approvals.analysis.shell.leaks import names_a_secret_on_windows

    try:
        scope = Scope()
        facts = script_facts(command, scope)
        if scope.trail.reaches_a_secret() or names_a_secret_on_windows(command):
            facts |= SECRET
    except TooLargeError:
        return TOO_LARGE
    return facts if facts.kinds else facts | UNPARSED
