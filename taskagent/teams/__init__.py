"""Teams: a parent task whose moves are to start, hear from and merge the child tasks of its members.

The loop comes in through `teamwork`. Each move of the parent is the `coordinator`'s, which reads a `board` and goes:

    places      who waits for whom
    opening     a place that is ready gets its subtasks, each with a `contract`
    staffing    a subtask gets a child task, within `budgets`; the child is told its `briefing`, and runs the one loop
    handing_in  its output is held to the contract, and to its `citations`
    reports     its result and its `usage` reach the parent
    merging     the members' claims are cross-checked
    result      the parent ends

Off that way are `failures`, the `lead`'s model, an operator's `steering`, `messages`, and how a `mesh` ends.
Before any of it, `plan` is the format, `library` and `files` keep teams, and `rehearse` tries one with a `forecast`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the loop finds this module by name, so nothing else would check it
    from taskagent.tasks.teamwork import Teamwork
    from taskagent.teams import teamwork

    _: Teamwork = teamwork
