"""What the approval card shows of a step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.urls import reverse

from approvals.arguments import changes, left_to_defaults
from approvals.masking import masked
from approvals.models import Action, Revision
from approvals.precedents import Precedent, precedents
from approvals.values import canonical
from taskagent.pages import wording
from taskagent.pages.attachments import Attachment
from taskagent.pages.unseen import UNSEEN
from taskagent.tasks.clearance import Answer, Clearance, can_be_mended, look_at_waiting
from taskagent.tasks.models import Step
from taskagent.tasks.redo import can_be_redone
from taskagent.tools.folder import read_blob
from taskagent.tools.models import Connection

# The arguments that each layout shows in its own way. Any others are listed beside it.
LAID_OUT = {
    "email": {"to", "cc", "bcc", "subject", "body", "attachments"},
    "sql": {"query"},
    "command": {"command"},
    "diff": {"path", "content", "file_path", "old_string", "new_string", "edits", "notebook_path", "new_source"},
    "commit": {"repository", "message", "edits"},
    "picture": {"path"},
    "question": {"question", "options"},
}


@dataclass
class Card:
    step: Step
    is_revealed: bool = False
    seen: Revision | None = None  # the revision that a form was drawn from, which may no longer be the latest

    def at(self, number: str) -> "Card":
        """At the revision that a form names, if there is one."""
        return replace(self, seen=next((one for one in self.action.revisions.all() if str(one.number) == number), None))

    def showing(self, show: str) -> "Card":
        """After the button `show`, which may reveal the secrets or hide them."""
        return replace(self, is_revealed={"reveal": True, "hide": False}.get(show, self.is_revealed))

    @property
    def action(self) -> Action:
        return self.step.action

    @property
    def revision(self) -> Revision:
        return self.seen or self.action.revision

    @property
    def is_pending(self) -> bool:
        return self.action.status == Action.Status.PENDING

    @cached_property
    def hindrance(self) -> Clearance | None:
        """What has overtaken a waiting call since it was presented, so that it cannot be approved as it is shown."""
        found = look_at_waiting(self.step) if self.is_pending and not wording.is_question(self.action) else None
        return found if found and found.answer not in (Answer.UNDECIDED, Answer.EXPIRED) else None

    @property
    def barred_decisions(self) -> list[str]:
        if self.hindrance is None:
            return []
        return ["approve", "allow"] if can_be_mended(self.step, self.hindrance) else ["approve", "allow", "edit"]

    @property
    def kind_of_destination(self) -> str:
        return str(Connection.Kind(self.revision.destination["kind"]).label)

    @property
    def former_address(self) -> str:
        """Where it was to go, if it is asked again because that has changed."""
        before, now = (
            one.destination or {} for one in (self.at(str(self.revision.number - 1)).revision, self.revision)
        )
        return (
            str(before.get("address", ""))
            if self.revision.drift and before.get("address") != now.get("address")
            else ""
        )

    @property
    def can_be_redone(self) -> bool:
        return can_be_redone(self.step)

    @property
    def version(self) -> str:
        """Changes whenever an open card has to be redrawn."""
        action, votes = self.action, getattr(self.revision, "votes", 0)
        state = action.status, votes, action.is_escalated, action.is_reopened, self.hindrance and self.hindrance.answer
        return "-".join(map(str, (action.pk, self.revision.number, *state, action.repeats and action.repeats.status)))

    @cached_property
    def args(self) -> dict[str, Any]:
        return dict(self._shown(self._source.args))

    @cached_property
    def preview(self) -> dict[str, Any]:
        return dict(self._shown(self._source.preview or {}))

    @cached_property
    def has_secrets(self) -> bool:
        exact = [self.revision.args, self.revision.preview]
        return bool(self.revision.sealed or masked(exact) != exact)

    @property
    def has_unseen(self) -> bool:
        return UNSEEN.search(canonical([self.args, self.defaults])) is not None

    @cached_property
    def layout(self) -> str:
        if wording.is_question(self.action):
            return "question"
        if self.preview.get("kind") in LAID_OUT:
            return str(self.preview["kind"])
        if isinstance(self.args.get("query"), str) and (self.action.tool == "sql" or self.revision.facts["tables"]):
            return "sql"
        return "command" if isinstance(self.args.get("command"), str) else "plain"

    @property
    def other_args(self) -> list[tuple[str, Any]]:
        return [(name, value) for name, value in self.args.items() if name not in LAID_OUT.get(self.layout, ())]

    @cached_property
    def defaults(self) -> list[tuple[str, Any]]:
        """Those of the arguments that are not sent."""
        return list(self._shown(left_to_defaults(self.revision.args, self.revision.schema)).items())

    @property
    def sample_rows(self) -> list[list[Any]]:
        return [list(row.values()) for row in self.preview["sample"]["rows"]]

    @property
    def effects(self) -> list[str]:
        return wording.effects(self.revision.facts)

    @property
    def named(self) -> dict[str, list[str]]:
        return wording.named(self._shown(self._source.facts))

    @cached_property
    def attachments(self) -> list[Attachment]:
        files = self.revision.files
        urls = {name: reverse("pinned-file", args=[self.revision.pk, name]) for name in files}
        return [Attachment(name, read_blob(sha256), urls) for name, sha256 in files.items()]

    @cached_property
    def precedents(self) -> list[Precedent]:
        return precedents(self.action) if self.is_pending and self.layout != "question" else []

    @property
    def edits(self) -> list[tuple[str, dict[str, Any]]]:
        first = self.action.revisions.all()[0]
        return list(self._shown(changes((first.exact if self.is_revealed else first).args, self._source.args)).items())

    @property
    def _source(self) -> Revision:
        return self.revision.exact if self.is_revealed else self.revision

    def _shown(self, value: Any) -> Any:
        return value if self.is_revealed else masked(value)
