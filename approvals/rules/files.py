"""Rules outside their table: as entries of plain values for the history, and as YAML files to export and import."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import yaml
from django.apps import apps
from django.conf import settings
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.utils.translation import gettext as _

from approvals.arguments import changes
from approvals.models import Policy, Rule
from approvals.rules.examples import lines_of, require_examples_hold
from approvals.values import UNSTORABLE, canonical

Entry = dict[str, Any]
GROUPS = ("approvers", "escalate_to")
EXAMPLES = ("must_match", "must_not_match")
POLICY = tuple(field.name for field in Policy._meta.fields)
FIELDS = ("name", "tool", "condition", "effect", "why", "enabled", *POLICY, "stands_alone", "covers_prose", *EXAMPLES)
MAX_BYTES = 500_000
MAX_RULES = 1000
MAX_DEPTH = 3  # the list of rules, a rule, and its examples
# It leaves every value as text, so that a rule named "no" or "1.10" keeps its name.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
ANSWERS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Plan:
    """What importing a file would do to the rules table."""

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
        """The rules that change places, without those that only shift to make room."""
        kept = [rule for rule in self.rules if rule in self.before]
        matcher = SequenceMatcher(None, [rule.pk for rule in self.before], [rule.pk for rule in kept], autojunk=False)
        still = {start + offset for _old, start, size in matcher.get_matching_blocks() for offset in range(size)}
        return [rule for index, rule in enumerate(kept) if index not in still]

    @property
    def is_empty(self) -> bool:
        return not (self.added or self.deleted or self.edited or self.moved)


def entry_of(rule: Rule) -> Entry:
    """The rule as plain values, with its groups by name."""
    return {name: _plain(name, getattr(rule, name)) for name in FIELDS}


def stamp_of(*rules: Rule) -> str:
    """A hash of what these rules say, in their order."""
    return hashlib.sha256(canonical([entry_of(rule) for rule in rules]).encode()).hexdigest()


def fill(rule: Rule, entry: Mapping[str, Any]) -> Rule:
    for name, value in entry.items():
        if name in GROUPS:
            value = _group(value) if value else None
        setattr(rule, name, "\n".join(value) if name in EXAMPLES else value)
    return rule


def export_rules(rules: Iterable[Rule]) -> str:
    """The rules as YAML, without the values that are defaults."""
    defaults = entry_of(Rule()) | {"effect": None}
    entries = [
        {name: value for name, value in entry_of(rule).items() if value != defaults[name]}
        | ({"shipped_as": rule.shipped_as} if rule.shipped_as else {})
        for rule in rules
    ]
    return "\n".join(yaml.safe_dump([entry], sort_keys=False, allow_unicode=True, width=10_000) for entry in entries)


def decode(content: bytes) -> str:
    """The text of a file. Read one byte past MAX_BYTES, so that a larger file is refused and not cut."""
    _require_small(content)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValidationError(_("Line %(line)d is not in UTF-8. Save the file as UTF-8.") % {"line": line}) from None


def plan_import(text: str, before: list[Rule], *, prune: bool) -> Plan:
    """Checks a file against the rules `before`. Those that it lacks stay, or with `prune` only the shipped ones."""
    listed = [_rule_from(line, entry, before) for line, entry in _read_entries(text)]
    kept = [rule for rule in before if rule in listed or rule.shipped_as or not prune]
    _require_distinct([*listed, *(rule for rule in kept if rule not in listed)], before)
    return Plan(before, _merged(kept, listed))


def _plain(name: str, value: Any) -> Any:
    if name in EXAMPLES:
        return lines_of(value)
    return value if isinstance(value, int) else str(value or "")


def _group(name: str) -> Any:
    group = apps.get_model(settings.APPROVALS_GROUP_MODEL).objects.filter(name__iexact=name).first()
    if group is None:
        raise ValidationError(_("There is no group named “%(name)s”.") % {"name": name})
    return group


def _read_entries(text: str) -> list[tuple[int, Entry]]:
    """Each entry with the line that it starts on."""
    _require_small(text.encode(errors="replace"))
    root = _compose(text)
    if not isinstance(root, yaml.SequenceNode) or not root.value:
        raise ValidationError(_("The file must be a list of rules, each starting like “- name: Reads pass”."))
    if len(root.value) > MAX_RULES:
        raise ValidationError(_("A file can have at most %(limit)d rules.") % {"limit": MAX_RULES})
    return [(node.start_mark.line + 1, _entry(node)) for node in root.value]


def _compose(text: str) -> yaml.Node | None:
    try:
        if not (is_sound := _parses(text)):
            _require_plain(yaml.parse(text, yaml.BaseLoader))
        root: yaml.Node | None = yaml.compose(text, LOADER if is_sound else yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        words = _("Line %(line)d: this is not valid YAML: %(cause)s.") % {"line": line, "cause": error.problem}
        hint = _("The file has no-break spaces: replace them with plain ones.") if "\xa0" in text else ""
        raise ValidationError(f"{words} {hint}".strip()) from None
    except yaml.reader.ReaderError as error:
        where = {"line": text.count("\n", 0, error.position) + 1, "code": f"U+{error.character:04X}"}
        raise ValidationError(_("Line %(line)d: the character %(code)s is not allowed.") % where) from None
    return root


def _parses(text: str) -> bool:
    """Whether libyaml accepts it. That is ten times as quick as PyYAML's own parser, but explains mistakes less."""
    try:
        _require_plain(yaml.parse(text, LOADER))
    except (yaml.YAMLError, UnicodeError):
        return False
    return True


def _require_small(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise ValidationError(_("The file is larger than the limit of %(limit)d kB.") % {"limit": MAX_BYTES // 1000})


def _require_plain(events: Iterator[Any]) -> None:
    depth = 0
    for event in events:
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _error_at(event, _("This is nested too deeply. If it is text, put it in quotes."))
        if getattr(event, "anchor", None):
            raise _error_at(
                event, _("Anchors and aliases are not accepted. Put text that starts with & or * in quotes.")
            )
        if getattr(event, "tag", None):  # or `condition: !facts.read_only` would be empty, and match everything
            raise _error_at(event, _("Put text that starts with ! in quotes."))


def _entry(node: yaml.Node) -> Entry:
    if not isinstance(node, yaml.MappingNode):
        raise _error_at(node, _("A rule must have fields, such as name and effect."))
    entry: Entry = {}
    for key, value in node.value:
        name = _text(key)
        if name not in (*FIELDS, "shipped_as"):
            words = _("There is no field named “%(name)s”. The fields are: %(fields)s.")
            raise _error_at(key, words % {"name": name[:50], "fields": ", ".join(FIELDS)})
        if name in entry:
            raise _error_at(key, _("The field %(name)s is given twice.") % {"name": name})
        entry[name] = _value(name, value)
    if not entry.get("name") or not entry.get("effect"):
        raise _error_at(node, _("A rule needs a name and an effect."))
    return entry


def _value(name: str, node: yaml.Node) -> Any:
    if name in EXAMPLES:
        return [_text(item) for item in (node.value if isinstance(node, yaml.SequenceNode) else [node])]
    text = _text(node)
    if name in ("enabled", "requester_may_approve", "stands_alone", "covers_prose"):
        if text.lower() not in ANSWERS:
            raise _error_at(node, _("%(name)s must be true or false.") % {"name": name})
        return ANSWERS[text.lower()]
    if name in ("name", "tool"):
        return text.replace("\xa0", " ")  # as pasted from a web page, it would name another rule
    return text.lower() if name in ("effect", "risk") else text


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _error_at(node, _("Text is expected here. Put it in quotes."))
    if UNSTORABLE.search(node.value):
        raise _error_at(node, _("This contains a NUL character or broken Unicode."))
    return "" if not node.style and node.value in ("~", "null") else str(node.value).strip()


def _error_at(place: Any, problem: str) -> ValidationError:
    return ValidationError(_("Line %(line)d: %(problem)s") % {"line": place.start_mark.line + 1, "problem": problem})


def _rule_from(line: int, entry: Entry, before: list[Rule]) -> Rule:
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
        raise ValidationError(f"{place} {_messages_of(error)}") from None
    return rule


def _messages_of(error: ValidationError) -> str:
    found = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
    return " ".join(("" if name == NON_FIELD_ERRORS else f"{name}: ") + " ".join(said) for name, said in found.items())


def _require_distinct(rules: list[Rule], before: list[Rule]) -> None:
    names, keys = Counter(rule.name for rule in rules), Counter(rule.pk for rule in rules if rule.pk)
    owners = {rule.name: rule.pk for rule in before if rule in rules}
    for rule in rules:
        if names[rule.name] > 1 or keys[rule.pk] > 1 or owners.get(rule.name, rule.pk) != rule.pk:
            raise ValidationError(_("“%(name)s” stands for more than one rule.") % {"name": rule.name})


def _merged(kept: list[Rule], listed: list[Rule]) -> list[Rule]:
    """The new table. Known rules take their old places in the file's order, and a new one follows its neighbour."""
    known = (rule for rule in listed if rule.pk)
    rules = [next(known) if rule in listed else rule for rule in kept]
    for index, rule in enumerate(listed):
        if not rule.pk:
            rules.insert(rules.index(listed[index - 1]) + 1 if index else 0, rule)
    return rules
