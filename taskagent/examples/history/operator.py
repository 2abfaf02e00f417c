"""The simulated operator's habits. It goes by what is on the card, through the verbs that people use."""

from datetime import timedelta
from random import Random

from approvals.models import Effect, Risk, Rule
from approvals.rules import save_rule
from memory import trust
from taskagent.accounts.models import Account
from taskagent.curation.skill_verbs import grant_trust
from taskagent.tasks.decide import decide
from taskagent.tasks.models import Step, Task
from taskagent.tasks.review import review

MANAGER = "manager@example.com"


def delay(random: Random) -> timedelta:
    """Mostly minutes, and now and then hours."""
    return timedelta(minutes=min(random.lognormvariate(2.2, 1.6), 600))


def answer(step: Step, by: Account) -> None:
    revision = step.action.revision
    args, number = revision.args, revision.number
    if "options" in args:
        decide(step, by, approve=False, revision=number, comment="The simulated operator answers no questions.")
    elif "500 boxes" in args.get("body", ""):
        decide(step, by, approve=False, revision=number, comment="The store room takes at most 40 boxes.")
    elif args.get("subject", "").startswith("Weekly sales") and MANAGER not in args["cc"]:
        decide(step, by, approve=True, revision=number, args=args | {"cc": [MANAGER]})
    else:
        decide(step, by, approve=True, revision=number)


def judge(task: Task, by: Account) -> None:
    if task.result.startswith("Ordered") and "arrives" not in task.result:
        review(task, by, accepted=False, comment="After restocking, say when it arrives.")
    else:
        review(task, by, accepted=True)


def take_offer(task: Task, by: Account) -> None:
    """It trusts the skill that did this task, once that is offered."""
    for skill in trust.offered().filter(uses__task_id=task.pk):
        grant_trust(skill, by, seen=skill.trust.restarts)


def let_prices_pass(by: Account) -> None:
    """By now it has approved every one."""
    rule = Rule(
        name="Price changes pass (simulated)",
        tool="sql",
        condition='facts.kinds == ["write"] && facts.targets == ["products"] && facts.flags == []',
        effect=Effect.ALLOW,
        risk=Risk.LOW,
        why="The simulated operator had approved every price change.",
    )
    if not Rule.objects.filter(name=rule.name).exists():
        save_rule(rule, by, ahead_of=Rule.objects.filter(shipped_as="rest").first())
