"""Fixed sentences that reach a page as stored text, and are known again by their English."""

from taskagent.tasks.phrases import say

SHIPPED_RULES = [
    say("Reads pass"),
    say("It only reads."),
    say("New files in the task's own folder pass"),
    say("It only adds a file to the task's own folder."),
    say("Emptying or dropping a table asks"),
    say("It removes a whole table, or all that is in one."),
    say("Wholesale destruction asks"),
    say("It destroys a whole disk, database, cluster or the like."),
    say("Deleting asks"),
    say("It deletes something, which may not be possible to undo."),
    say("Forced and unbounded changes ask"),
    say("It overrides a safeguard, or changes every row of a table."),
    say("Reading secrets asks"),
    say("It reads something that is probably a credential, which the model would then see."),
    say("Coding: edits inside the project pass"),
    say("It edits an ordinary file in the agent's project."),
    say("Coding: builds and tests inside the project pass"),
    say("It builds or tests the agent's project."),
    say("Builds and tests ask"),
    say("It runs the project's own code, which can do anything that the code says."),
    say("Sending asks"),
    say("It sends something to the outside, which cannot be taken back."),
    say("Everything else asks"),
    say("It changes something, or is not known to be harmless."),
]
OF_THE_GATE = [
    say("No rule covers this call."),
    say("Nobody decided in time."),
    say("It was not claimed in time."),
    say("What it would change is no longer what was approved."),
    say("It would now affect other rows than those that were shown."),
    say("It now has further effects that cannot be counted."),
]
QUESTIONS_ASK = say("A question always goes to a person.")
AIDED_WRITES_ASK = say("A model chose this skill for the goal and filled in its parameters, so each write asks.")
WORKER_STOPPED = say("The worker stopped before the tool answered.")
NEVER_REPORTED = say("The agent that claimed it never reported an outcome.")
_STOCK = [*SHIPPED_RULES, *OF_THE_GATE, QUESTIONS_ASK, AIDED_WRITES_ASK, WORKER_STOPPED, NEVER_REPORTED]
_BY_ENGLISH: dict[str, str] = {phrase: phrase for phrase in _STOCK}


def recognised(text: str) -> str:
    """The phrase with exactly this English, or else the text. A rule that an admin has reworded stays as written."""
    return _BY_ENGLISH.get(text, text)
