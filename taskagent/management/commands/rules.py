import json
import re
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from approvals.analysis import Call, analyse
from approvals.rulebook import Rulebook
from taskagent.management import base


class Command(base.Command):
    help = "Works with the rules table."

    def add_arguments(self, parser: ArgumentParser) -> None:
        check = parser.add_subparsers(required=True, dest="verb").add_parser("check", help="classify calls")
        check.add_argument("file", type=Path, help="JSON Lines of {id, tool, args, description?, annotations?}")

    def handle(self, *, file: Path, **_: Any) -> None:
        rulebook = Rulebook.current()
        for identifier, call in _read_calls(file):
            verdict = rulebook.classify(call, analyse(call).as_json())
            line = {"id": identifier, "effect": verdict.effect, "rule": verdict.rule_name or None, "why": verdict.why}
            self.stdout.write(json.dumps(line))


def _read_calls(file: Path) -> list[tuple[Any, Call]]:
    try:
        content = file.read_bytes()
        lines = re.split(r"\r\n?|\n", content.decode(json.detect_encoding(content)))
    except (OSError, UnicodeError) as error:
        raise CommandError(f"Cannot read {file}: {error}") from None
    return [_parse(line, number) for number, line in enumerate(lines, start=1) if line.strip()]


def _parse(line: str, number: int) -> tuple[Any, Call]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise CommandError(f"Line {number} is not JSON: {error}") from None
    match row:
        case {"tool": str(tool), "args": dict(args)} if isinstance(annotations := row.get("annotations") or {}, dict):
            return row.get("id", number), Call(tool, args, str(row.get("description") or ""), annotations)
    raise CommandError(f"Line {number} needs `tool` as text, and `args` and any `annotations` as objects.")
