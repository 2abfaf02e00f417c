import json
import re
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import replace
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.utils.text import Truncator

from approvals.analysis import Call, Facts
from approvals.conditions import SCRUTINY
from approvals.masking import masked
from approvals.models import Effect
from approvals.rules import editing
from approvals.rules.backtest import Backtest, backtest
from approvals.rules.editing import import_rules, switch_rule
from approvals.rules.examples import supposed_scrutiny, supposed_width
from approvals.rules.files import MAX_BYTES, Plan, decode, export_rules, plan_import
from approvals.rules.overrides import examine
from approvals.rules.rulebook import Rulebook, Verdict
from approvals.scrutiny import Scrutiny
from taskagent.management import base
from taskagent.management.base import read_file


class Command(base.Command):
    help = "Works with the rules table."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(required=True, dest="verb")
        check = verbs.add_parser("check", help="classify calls")
        check.add_argument(
            "file",
            type=Path,
            help="JSON Lines of {id, tool, args, description?, annotations?, cwd?, sources?, concerns?, rows?, share?}",
        )
        for verb, state in (("enable", "on"), ("disable", "off")):
            verbs.add_parser(verb, help=f"switch a shipped set of rules {state}").add_argument(
                "set", choices=["coding", "documentation"]
            )
        verbs.add_parser("export", help="print the rules as YAML")
        load = verbs.add_parser("import", help="show what a YAML file would change, and its backtest")
        load.add_argument("file", type=Path)
        load.add_argument("--apply", action="store_true", help="make the changes")
        load.add_argument("--prune", action="store_true", help="delete the rules that the file leaves out")
        load.add_argument("--confirm", action="store_true", help="even if it makes the rules less strict")

    def handle(self, *, verb: str, **options: Any) -> None:
        if isinstance(sys.stdout, TextIOWrapper):  # an export must be readable again, whatever the locale
            sys.stdout.reconfigure(encoding="utf-8")
        match verb:
            case "check":
                self.check_calls(options["file"])
            case "export":
                self.stdout.write(export_rules(editing.all_rules()))
            case "enable" | "disable":
                self.switch_set(options["set"], enabled=verb == "enable")
            case "import":
                self.import_file(**options)

    def switch_set(self, name: str, *, enabled: bool) -> None:
        for rule in editing.shipped_set(name):
            switch_rule(rule, None, enabled=enabled)
            self.stdout.write(f"{'On' if enabled else 'Off'}: {rule.name}")

    def check_calls(self, file: Path) -> None:
        rulebook = Rulebook.current()
        for identifier, given, supposed in _read_calls(file):
            call, facts = examine(given, overrides=rulebook.overrides)
            facts = replace(facts, width=supposed.pop("width"))
            matters = supposed or rulebook.tests_scrutiny(call.tool)
            scrutiny = supposed_scrutiny(call, facts, **supposed) if matters else Scrutiny()
            verdict = rulebook.classify(call, facts.as_json(), scrutiny=scrutiny)
            line = {"id": identifier, "effect": verdict.effect, "rule": verdict.rule_name or None, "why": verdict.why}
            self.stdout.write(json.dumps(line))

    def import_file(self, *, file: Path, apply: bool, prune: bool, confirm: bool, **_: Any) -> None:
        text = decode(read_file(file, MAX_BYTES))
        plan = plan_import(text, editing.all_rules(), prune=prune)
        if plan.is_empty:
            self.stdout.write("The rules already match the file.")
            return
        result = backtest(plan.rules)
        self.stdout.write("\n".join([*_changes(plan), *_findings(result)]))
        if apply and result.needs_confirmation and not confirm:
            raise CommandError("Nothing was changed. To make the rules less strict in these ways, add --confirm.")
        if apply:
            import_rules(text, None, prune=prune, seen=plan.stamp)
        self.stdout.write("Imported." if apply else "Nothing was changed. To import, add --apply.")


def _changes(plan: Plan) -> Iterator[str]:
    yield from (f"Add {rule.name!r}: {rule.effect} {rule.tool!r} {rule.condition!r}" for rule in plan.added)
    for rule, differences in plan.edited:
        yield f"Edit {rule.name!r}"
        yield from (f"  {name}: {pair['before']!r} -> {pair['after']!r}" for name, pair in differences.items())
    yield from (f"Move {rule.name!r} to place {plan.rules.index(rule) + 1}" for rule in plan.moved)
    yield from (f"Delete {rule.name!r}" for rule in plan.deleted)


def _findings(result: Backtest) -> Iterator[str]:
    if result.let_through:
        yield f"WARNING: calls that people rejected, edited or undid, which would now pass: {len(result.let_through)}"
    for replay in result.let_through[:20]:
        action, args = replay.revision.action, repr(masked(replay.revision.args))
        yield f"  action {action.pk}, {replay.objection}: {action.tool!r} {Truncator(args).chars(200)}"
    for easing in result.easings:
        change = easing.why or f"{_terms(easing.before)} -> {_terms(easing.after)}"
        yield f"WARNING: easier to approve: {masked(easing.example) or easing.rule.name!r}: {change}"
    yield f"Backtest: {result.changed} of {result.looked_at} past actions would have gone otherwise."
    if result.unscrutinised:
        yield f"Calls with no record of their sources and concerns, replayed as having none: {result.unscrutinised}"
    if result.unpromised:
        yield f"Calls that did not say whether they could be undone, replayed as if not: {result.unpromised}"


def _terms(verdict: Verdict | None) -> str:
    if verdict is None or verdict.effect == Effect.DENY:
        return "denied"
    policy = verdict.policy
    but = "" if policy.requester_may_approve else ", not the requester"
    held = f", held for {policy.hold_seconds} s" if policy.hold_seconds else ""
    return f"{policy.risk} risk, {policy.quorum} of {policy.approvers or 'the operators'}{but}{held}"


def _read_calls(file: Path) -> list[tuple[Any, Call, dict[str, Any]]]:
    try:
        content = file.read_bytes()
        lines = re.split(r"\r\n?|\n", content.decode(json.detect_encoding(content)))
    except (OSError, UnicodeError) as error:
        raise CommandError(f"Cannot read {file}: {error}") from None
    return [_parse(line, number) for number, line in enumerate(lines, start=1) if line.strip()]


def _parse(line: str, number: int) -> tuple[Any, Call, dict[str, Any]]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise CommandError(f"Line {number} is not JSON: {error}") from None
    match row:
        case {"tool": str(tool), "args": dict(args)} if isinstance(annotations := row.get("annotations") or {}, dict):
            description, cwd = (str(row.get(name) or "") for name in ("description", "cwd"))
            call = Call(tool, args, description, annotations, cwd)
            return row.get("id", number), call, _supposed(call, row, number)
    raise CommandError(f"Line {number} needs `tool` as text, and `args` and any `annotations` as objects.")


def _supposed(call: Call, row: dict[str, Any], number: int) -> dict[str, Any]:
    """The line's sources, concerns and count of rows, checked before anything is printed."""
    supposed = {name: row[name] for name in SCRUTINY if row.get(name)}
    try:
        if supposed:
            supposed_scrutiny(call, Facts(), **supposed)
        return supposed | {"width": supposed_width(row)}
    except ValidationError as error:
        raise CommandError(f"Line {number}: {error.messages[0]}") from None
