from taskagent.accounts.links import issue_link
from taskagent.accounts.models import Role
from taskagent.accounts.people import ensure_account
from taskagent.examples.install import FIRST_GOAL, install_examples
from taskagent.examples.install_teams import install_teams
from taskagent.management.commands import serve
from taskagent.tasks.models import Task
from taskagent.tasks.submit import submit


class Command(serve.Command):
    help = "Serves the example workspace, starts a first task and prints a sign-in link."

    def greet(self) -> None:
        install_examples()
        self.visitor = ensure_account("demo", Role.ADMIN)
        install_teams(self.visitor)
        if not Task.objects.exists():
            submit(self.visitor, FIRST_GOAL)
        super().greet()

    def offer_link(self) -> None:
        self.stdout.write(f"\nSign in with this link, which works once:\n\n    {issue_link(self.visitor)}\n")
        self.stdout.write("\nCtrl+C stops the demo.")
