from argparse import ArgumentParser
from typing import Any

from taskagent.accounts.links import issue_link
from taskagent.accounts.models import SIMULATED, Role
from taskagent.accounts.people import ensure_account
from taskagent.celery import app
from taskagent.examples.install import FIRST_GOAL, REFUND_GOAL, install_examples, install_teams
from taskagent.management.commands import serve
from taskagent.tasks.engine.loop import work
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.submit import submit


class Command(serve.Command):
    help = "Serves the example workspace, starts two tasks and prints a sign-in link."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        words = "first run six weeks of example tasks with simulated decisions, which fill the insights page"
        parser.add_argument("--history", action="store_true", help=words)

    def handle(self, *, history: bool = False, **options: Any) -> None:
        self.wants_history = history
        super().handle(**options)

    def greet(self) -> None:
        install_examples()
        self.visitor = ensure_account("demo", Role.ADMIN)
        install_teams(self.visitor)
        if self.wants_history:
            self._add_history()
        if not Task.objects.exclude(requester__name=SIMULATED).exists():
            submit(self.visitor, FIRST_GOAL)
            work(submit(self.visitor, REFUND_GOAL).pk)  # before the worker starts, so that it is first in the inbox
        super().greet()

    def offer_link(self) -> None:
        self.stdout.write(f"\nSign in with this link, which works once:\n\n    {issue_link(self.visitor)}\n")
        self.stdout.write("\nCtrl+C stops the demo.")

    def _add_history(self) -> None:
        from taskagent.examples.history import add_history  # only this needs the clock's library

        for progress in add_history():
            self.stdout.write(progress)
            self.stdout.flush()
        app.control.purge()  # its wake-ups, which would come ahead of the first tasks'
