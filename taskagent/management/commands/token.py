from argparse import ArgumentParser
from typing import Any

from taskagent.accounts.models import Role
from taskagent.accounts.people import ensure_account
from taskagent.accounts.tokens import issue_token
from taskagent.management import base


class Command(base.Command):
    help = "Creates the account if needed, and prints a new API token."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--observe-only", action="store_true", help="Record its calls, and stop none of them.")

    def handle(self, *, name: str, role: str, observe_only: bool, **_: Any) -> None:
        self.stdout.write(issue_token(ensure_account(name, role), observe_only=observe_only))
