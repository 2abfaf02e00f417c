from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from taskagent.curation.run_files import MAX_BYTES, MAX_RUNS, import_runs
from taskagent.management import base


class Command(base.Command):
    help = "Imports runs that were finished elsewhere. A running server then compiles skills from them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(required=True, dest="verb")
        load = verbs.add_parser("import", help="add the runs of a file: all of them, or none")
        limits = f"up to {MAX_RUNS} runs and {MAX_BYTES // 2**20} MB"
        load.add_argument("file", type=Path, help=f"JSON Lines of runs or of OpenAI-style message logs, {limits}")
        load.add_argument("--accepted", action="store_true", help="count runs that carry no verdict as accepted")

    def handle(self, *, file: Path, accepted: bool, **options: Any) -> None:
        try:
            with file.open("rb") as stream:
                content = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error}") from None
        self.stdout.write(import_runs(content, accepted=accepted))
