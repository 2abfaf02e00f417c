from argparse import ArgumentParser
from typing import Any

from taskagent.accounts.links import rescue
from taskagent.management import base


class Command(base.Command):
    help = "Prints a link that signs someone in once, and lets them choose a new password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **_: Any) -> None:
        self.stdout.write(rescue(name))
