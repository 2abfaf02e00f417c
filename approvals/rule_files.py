"""Rules as YAML."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import yaml
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.models import Rule
from approvals.rule_entries import EXAMPLES, FIELDS, Entry, entry_of
from approvals.values import UNSTORABLE

MAX_BYTES = 500_000
MAX_RULES = 1000
MAX_DEPTH = 3  # the list of rules, a rule, and its examples
# It leaves every value as text, so that a rule named "no" or "1.10" keeps its name.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
ANSWERS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def export_rules(rules: Iterable[Rule]) -> str:
    """Values that are the default are left out."""
    defaults = entry_of(Rule()) | {"effect": None}
    entries = [
        {name: value for name, value in entry_of(rule).items() if value != defaults[name]}
        | ({"shipped_as": rule.shipped_as} if rule.shipped_as else {})
        for rule in rules
    ]
    return "\n".join(yaml.safe_dump([entry], sort_keys=False, allow_unicode=True, width=10_000) for entry in entries)


def decode(content: bytes) -> str:
    """Give it one byte past the limit, if there is one."""
    _require_small(content)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ValidationError(_("Line %(line)d is not in UTF-8. Save the file as UTF-8.") % {"line": line}) from None


def read_entries(text: str) -> list[tuple[int, Entry]]:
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
    """libyaml is ten times as quick, but says less about a mistake."""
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
            raise _at(event, _("This is nested too deeply. If it is text, put it in quotes."))
        if getattr(event, "anchor", None):
            raise _at(event, _("Anchors and aliases are not accepted. Put text that starts with & or * in quotes."))
        if getattr(event, "tag", None):  # or `condition: !facts.read_only` would be empty, and match everything
            raise _at(event, _("Put text that starts with ! in quotes."))


def _entry(node: yaml.Node) -> Entry:
    if not isinstance(node, yaml.MappingNode):
        raise _at(node, _("A rule must have fields, such as name and effect."))
    entry: Entry = {}
    for key, value in node.value:
        name = _text(key)
        if name not in (*FIELDS, "shipped_as"):
            words = _("There is no field named “%(name)s”. The fields are: %(fields)s.")
            raise _at(key, words % {"name": name[:50], "fields": ", ".join(FIELDS)})
        if name in entry:
            raise _at(key, _("The field %(name)s is given twice.") % {"name": name})
        entry[name] = _value(name, value)
    if not entry.get("name") or not entry.get("effect"):
        raise _at(node, _("A rule needs a name and an effect."))
    return entry


def _value(name: str, node: yaml.Node) -> Any:
    if name in EXAMPLES:
        return [_text(item) for item in (node.value if isinstance(node, yaml.SequenceNode) else [node])]
    text = _text(node)
    if name in ("enabled", "requester_may_approve", "stands_alone"):
        if text.lower() not in ANSWERS:
            raise _at(node, _("%(name)s must be true or false.") % {"name": name})
        return ANSWERS[text.lower()]
    if name in ("name", "tool"):
        return text.replace("\xa0", " ")  # as pasted from a web page, it would name another rule
    return text.lower() if name in ("effect", "risk") else text


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _at(node, _("Text is expected here. Put it in quotes."))
    if UNSTORABLE.search(node.value):
        raise _at(node, _("This contains a NUL character or broken Unicode."))
    return "" if not node.style and node.value in ("~", "null") else str(node.value).strip()


def _at(place: Any, problem: str) -> ValidationError:
    return ValidationError(_("Line %(line)d: %(problem)s") % {"line": place.start_mark.line + 1, "problem": problem})
