"""What importing a file would do to the rules table."""

from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.utils.translation import gettext as _

from approvals.arguments import changes
from approvals.models import Rule
from approvals.rule_entries import Entry, entry_of, fill, stamp_of
from approvals.rule_examples import require_examples_hold
from approvals.rule_files import read_entries


@dataclass(frozen=True)
class Plan:
    before: list[Rule]
    rules: list[Rule]

    def stored(self, rule: Rule) -> Rule | None:
        return next((one for one in self.before if one == rule), None)

    @property
    def stamp(self) -> str:
        return stamp_of(*self.before, *self.rules)

    @property
    def added(self) -> list[Rule]:
        return [rule for rule in self.rules if rule not in self.before]

    @property
    def deleted(self) -> list[Rule]:
        return [rule for rule in self.before if rule not in self.rules]

    @property
    def edited(self) -> list[tuple[Rule, dict[str, Any]]]:
        pairs = ((rule, stored) for rule in self.rules if (stored := self.stored(rule)))
        return [(rule, found) for rule, stored in pairs if (found := changes(entry_of(stored), entry_of(rule)))]

    @property
    def moved(self) -> list[Rule]:
        """Those that change places, as against those that only make room."""
        kept = [rule for rule in self.rules if rule in self.before]
        matcher = SequenceMatcher(None, [rule.pk for rule in self.before], [rule.pk for rule in kept], autojunk=False)
        still = {start + offset for _old, start, size in matcher.get_matching_blocks() for offset in range(size)}
        return [rule for index, rule in enumerate(kept) if index not in still]

    @property
    def is_empty(self) -> bool:
        return not (self.added or self.deleted or self.edited or self.moved)


def plan_import(text: str, before: list[Rule], *, prune: bool) -> Plan:
    """Rules that the file leaves out are kept. With `prune`, only the shipped ones are."""
    listed = [_rule(line, entry, before) for line, entry in read_entries(text)]
    kept = [rule for rule in before if rule in listed or rule.shipped_as or not prune]
    _require_distinct([*listed, *(rule for rule in kept if rule not in listed)], before)
    return Plan(before, _merged(kept, listed))


def _rule(line: int, entry: Entry, before: list[Rule]) -> Rule:
    key = entry.pop("shipped_as", "")
    same = [rule for rule in before if key and rule.shipped_as == key]
    same += [rule for rule in before if rule.name.replace("\xa0", " ") == entry["name"]]
    rule = Rule(pk=same[0].pk, shipped_as=same[0].shipped_as) if same else Rule()
    rule._state.adding = not same
    try:
        fill(rule, entry).clean_fields()
        require_examples_hold(rule)
    except ValidationError as error:
        place = _("Line %(line)d, rule “%(name)s”:") % {"line": line, "name": entry["name"][:100]}
        raise ValidationError(f"{place} {_with_fields(error)}") from None
    return rule


def _with_fields(error: ValidationError) -> str:
    found = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
    return " ".join(("" if name == NON_FIELD_ERRORS else f"{name}: ") + " ".join(said) for name, said in found.items())


def _require_distinct(rules: list[Rule], before: list[Rule]) -> None:
    names, keys = Counter(rule.name for rule in rules), Counter(rule.pk for rule in rules if rule.pk)
    owners = {rule.name: rule.pk for rule in before if rule in rules}
    for rule in rules:
        if names[rule.name] > 1 or keys[rule.pk] > 1 or owners.get(rule.name, rule.pk) != rule.pk:
            raise ValidationError(_("“%(name)s” stands for more than one rule.") % {"name": rule.name})


def _merged(kept: list[Rule], listed: list[Rule]) -> list[Rule]:
    """Known rules share out the places that they had. A new one follows the rule before it in the file."""
    known = (rule for rule in listed if rule.pk)
    rules = [next(known) if rule in listed else rule for rule in kept]
    for index, rule in enumerate(listed):
        if not rule.pk:
            rules.insert(rules.index(listed[index - 1]) + 1 if index else 0, rule)
    return rules
