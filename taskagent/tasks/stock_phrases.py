"""Sentences that are stored with no wording beside them, such as the gate's, and are known again by their English."""

import re

from django.utils.translation import gettext_noop

from memory.trust import NEW_VERSION, ON_PROBATION, OUTDATED
from taskagent.tasks.phrases import Phrase, say

SHIPPED_RULES = [
    gettext_noop("Reads pass"),
    gettext_noop("It only reads."),
    gettext_noop("New files in the task's own folder pass"),
    gettext_noop("It only adds a file to the task's own folder."),
    gettext_noop("Emptying or dropping a table asks"),
    gettext_noop("It removes a whole table, or all that is in one."),
    gettext_noop("Wholesale destruction asks"),
    gettext_noop("It destroys a whole disk, database, cluster or the like."),
    gettext_noop("Deleting asks"),
    gettext_noop("It deletes something, which may not be possible to undo."),
    gettext_noop("Forced and unbounded changes ask"),
    gettext_noop("It overrides a safeguard, or changes every row of a table."),
    gettext_noop("Passing on a credential asks"),
    gettext_noop("It would hand a credential to a tool, a file or another host."),
    gettext_noop("Reading secrets asks"),
    gettext_noop("It reads something that is probably a credential, which the model would then see."),
    gettext_noop("Coding: edits inside the project pass"),
    gettext_noop("It edits an ordinary file in the agent's project."),
    gettext_noop("Coding: builds and tests inside the project pass"),
    gettext_noop("It builds or tests the agent's project."),
    gettext_noop("Builds and tests ask"),
    gettext_noop("It runs the project's own code, which can do anything that the code says."),
    gettext_noop("Sending asks"),
    gettext_noop("It sends something to the outside, which cannot be taken back."),
    gettext_noop("Everything else asks"),
    gettext_noop("It changes something, or is not known to be harmless."),
]
OF_THE_GATE = [
    gettext_noop("No rule covers this call."),
    gettext_noop("Nobody decided in time."),
    gettext_noop("It was not claimed in time."),
    gettext_noop("What it would change is no longer what was approved."),
    gettext_noop("It would now affect other rows than those that were shown."),
    gettext_noop("It now has further effects that cannot be counted."),
    gettext_noop("The rule's condition could not be evaluated: {cause}."),
    gettext_noop("It might be denied. The rule's condition could not be evaluated: {cause}."),
    gettext_noop("It was approved for {before} rows, and now they cannot be counted."),
    gettext_noop("It was approved for {before} rows, and would now affect {after}."),
    gettext_noop("It was approved with no count, and would now affect {after}."),
]
OF_PREVIEWS = [
    gettext_noop("There is no count for several statements, as each may change what the next finds."),
    gettext_noop("There is no count for this kind of statement."),
    gettext_noop("There is no count for a statement that changes several tables."),
    gettext_noop("There is no count, as a WITH clause hides the table's name."),
    gettext_noop("There is no count, as finding the rows might itself change something."),
    gettext_noop("The rows could not be counted. {reason}"),
    gettext_noop("There is no count, as the statement could not be turned into a query."),
    gettext_noop("Rows that clash with existing ones may be skipped, or may replace them."),
    gettext_noop("CASCADE also reaches whatever depends on this table, which is not counted."),
    gettext_noop("The trigger {name} may make other changes."),
    gettext_noop("Rows of {table} that refer to these are deleted too."),
    gettext_noop("Rows of {table} that refer to these may change too."),
]
OF_SCHEDULES = [
    gettext_noop("Paused, because {name} was deactivated."),
    gettext_noop("The run of {time} was skipped, because task #{task} was still open."),
    gettext_noop("The run of {time} could not start. {why}"),
    gettext_noop("The run of {time} was missed. One late run stood in for it and any since."),
]
OF_CLAIMS = [
    gettext_noop("Separate sources agree."),
    gettext_noop("The sources disagreed, and a re-check settled it."),
    gettext_noop("It has only one source."),
    gettext_noop("The value was not found in two separate sources."),
    gettext_noop("The sources disagree, and no re-check has settled it."),
    gettext_noop("The sources disagree, and the re-check did not settle it."),
]
CALL_REJECTED = gettext_noop("A call of it was rejected in task #{task}.")
CALL_EDITED = gettext_noop("A call of it was edited in task #{task}.")
RESULT_REFUSED = gettext_noop("The result of task #{task} was refused.")
TRUST_WITHDRAWN = gettext_noop("{name} withdrew the trust.")
OF_TRUST = [ON_PROBATION, OUTDATED, NEW_VERSION, CALL_REJECTED, CALL_EDITED, RESULT_REFUSED, TRUST_WITHDRAWN]
QUESTIONS_ASK = say("A question always goes to a person.")
AIDED_WRITES_ASK = say("A model chose this skill for the goal and filled in its parameters, so each write asks.")
WORKER_STOPPED = say("The worker stopped before the tool answered.")
NEVER_REPORTED = say("The agent that claimed it never reported an outcome.")
STOCK = [
    *(*SHIPPED_RULES, *OF_THE_GATE, *OF_PREVIEWS, *OF_SCHEDULES, *OF_CLAIMS, *OF_TRUST),
    *(QUESTIONS_ASK, AIDED_WRITES_ASK, WORKER_STOPPED, NEVER_REPORTED),
]
MAX_LENGTH = 500
_FIXED = {message: say(message) for message in STOCK if "{" not in message}
_PATTERNS = {one: re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+?)", re.escape(one)) for one in STOCK if "{" in one}


def recognised(text: str) -> str:
    """The phrase with exactly this English, or else the text. A rule that an admin has reworded stays as written."""
    if isinstance(text, Phrase) or len(text) > MAX_LENGTH:
        return text
    if text in _FIXED:
        return _FIXED[text]
    matches = ((message, re.fullmatch(pattern, text)) for message, pattern in _PATTERNS.items())
    return next((say(message, **found.groupdict()) for message, found in matches if found), text)
