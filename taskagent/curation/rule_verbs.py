"""What admins do to the rules. Each verb checks who asks, makes the change in `approvals`, and tells open pages."""

from collections.abc import Iterator
from contextlib import contextmanager

from approvals.models import Rule, ToolAlias
from approvals.rules import editing, renames, suggestions
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_admin


def save(rule: Rule, by: Account, *, seen: str) -> Rule:
    with _change_by(by):
        return editing.save_rule(rule, by, seen=seen)


def save_together(drafts: list[Rule], by: Account, *, seen: str) -> None:
    with _change_by(by):
        editing.save_together(drafts, by, seen=seen)


def switch(rule: Rule, by: Account, *, enabled: bool) -> None:
    with _change_by(by):
        editing.switch_rule(rule, by, enabled=enabled)


def move(rule: Rule, by: Account, *, places: int) -> None:
    with _change_by(by):
        editing.move_rule(rule, places, by)


def delete(rule: Rule, by: Account) -> None:
    with _change_by(by):
        editing.delete_rule(rule, by)


def import_rules(text: str, by: Account, *, prune: bool, seen: str) -> None:
    with _change_by(by):
        editing.import_rules(text, by, prune=prune, seen=seen)


def adopt(suggestion: suggestions.Suggestion, by: Account, *, seen: str) -> Rule:
    with _change_by(by):
        return suggestions.adopt(suggestion, by, seen=seen)


def remove_alias(alias: ToolAlias, by: Account) -> None:
    with _change_by(by):
        renames.remove_alias(alias, by)


@contextmanager
def _change_by(by: Account) -> Iterator[None]:
    require_admin(by)
    yield
    live.push("rules")
