"""Whether a call passes, asks or is denied: what the rules say, in the light of what has happened in its task."""

from dataclasses import replace

from django.db.models import QuerySet

from approvals import gate
from approvals.arguments import leaves_out
from approvals.models import Action, Effect, Risk, Rule
from approvals.overrides import overruled
from approvals.proposal import Proposal
from approvals.rulebook import INFERRED, Verdict
from taskagent.compiled import compiled
from taskagent.tasks.allowances import allowance_for
from taskagent.tasks.journal import describe
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say, sentences
from taskagent.tasks.propose import propose_again
from taskagent.tasks.rights import Rights, within_rights
from taskagent.tasks.skills.doubts import doubt_about_skill
from taskagent.tasks.stock_phrases import QUESTIONS_ASK, recognised
from taskagent.tasks.vault import conceal_call
from taskagent.tools.ask_person import ASK_PERSON


def context_of(task: Task) -> dict[str, str]:
    """Who is calling, by the names that they have now."""
    names = {"agent": task.agent.name, "requester": task.requester.name, "task_type": task.type_name}
    return names | ({INFERRED: "yes"} if task.is_type_inferred else {})


def as_ruled(task: Task, proposal: Proposal) -> Proposal:
    """The proposal under the overrides and the task's rights, with its credentials concealed for the record.

    No tool is asked, so it may run under the lock.
    """
    is_question = proposal.call.tool == ASK_PERSON.name
    return conceal_call(task, proposal if is_question else within_rights(task, overruled(proposal)))


def verdict_on(
    task: Task, proposal: Proposal, *, repeats: Action | None, skill_id: int | None, is_asked: bool = False
) -> Verdict:
    """The first that applies decides. Only the last, a person's allowance, is ever looser than the rules.

    A call that `is_asked` is left to those who see its card: rejecting its twin does not deny it, nor allowing it pass.
    """
    if proposal.call.tool == ASK_PERSON.name and not proposal.problem:
        return Verdict(Effect.ASK, QUESTIONS_ASK, policy=Rule(risk=Risk.LOW))
    verdict = gate.classify(proposal, context_of(task))
    if verdict.effect == Effect.DENY:
        return verdict
    if not is_asked and (rejected := rejection_of(task, proposal)):
        why = say("This same call was already rejected in this task. {comment}", comment=rejected.comment)
        return Verdict(Effect.DENY, why, policy=rejected.revision)  # so that only its deciders can reopen it
    if repeats:
        return replace(verdict, effect=Effect.ASK, why=_warning_about(repeats) or verdict.why)
    if why := _doubt_about_write(task, proposal, verdict, skill_id):
        return replace(verdict, effect=Effect.ASK, why=why)
    if verdict.effect == Effect.ASK and not is_asked and (allowance := allowance_for(task, proposal, verdict)):
        return Verdict(Effect.ALLOW, say("{by} allowed this call for the rest of the task.", by=allowance.by))
    return verdict


def asks_despite_allowances(step: Step) -> bool:
    """Whether the same call would ask again even if a person allowed it for the rest of the task."""
    proposal = propose_again(step.action)
    verdict = gate.classify(proposal, context_of(step.task))
    return bool(_doubt_about_write(step.task, proposal, verdict, step.skill_id))


def rejection_of(task: Task, proposal: Proposal) -> Action | None:
    """Leaving out an argument may be just what its rejecter asked for, even if its value was the default."""
    for action in rejections(task, proposal.fingerprint):
        same = action.revisions.filter(fingerprint=proposal.fingerprint)
        if not all(leaves_out(proposal.call.args, revision.args) for revision in same):
            return action
    return None


def rejections(task: Task, fingerprint: str) -> list[Action]:
    """Those of this same call that still stand, in the task, its ancestors or its team."""
    return _rejections(fingerprint, *task.lineage, *task.teammates)


@compiled
def _rejections(fingerprint: str, *binding: int) -> QuerySet[Action]:
    rejected = Action.objects.filter(status=Action.Status.REJECTED, is_reopened=False, step__task__pk__in=binding)
    return rejected.filter(revisions__fingerprint=fingerprint).order_by("id")


def _warning_about(repeated: Action) -> str:
    if repeated.status == Action.Status.SUCCEEDED:
        return say("This repeats a call that has already taken effect.")
    if repeated.started_at or repeated.status in Action.UNSTARTED:
        return say("This repeats a call whose first attempt may still land.")
    return ""


def _doubt_about_write(task: Task, proposal: Proposal, verdict: Verdict, skill_id: int | None) -> str:
    """Why it must ask, whatever rules and allowances say. Other arguments can still mean the same effect."""
    if proposal.facts.read_only:
        return ""
    if made := _made_before_correction(task, proposal.call.tool):
        return say("The task that this one corrects has already made {call}.", call=describe(made))
    if task.was_turned_back:
        return say("A backup was restored, and this may already have been done after it was taken.")
    if why := Rights.of(task).caution or doubt_about_skill(task, skill_id, proposal):
        return sentences(recognised(why), recognised(verdict.why) if verdict.effect == Effect.ASK else "")
    if verdict.effect == Effect.ALLOW and (refused := _rejected_against_rules(task, proposal.call.tool)):
        return say("A person has rejected {call} in this task, though the rules allow it.", call=describe(refused))
    return ""


def _rejected_against_rules(task: Task, tool: str) -> Action | None:
    """Such as an untrusted skill's refund, which the model that takes over must not make with another memo."""
    rejected = Action.objects.filter(step__task=task, tool=tool, status=Action.Status.REJECTED, is_reopened=False)
    return rejected.filter(revisions__rule__effect=Effect.ALLOW, revisions__decisions__approved=False).first()


def _made_before_correction(task: Task, tool: str) -> Action | None:
    while task.redoes:
        task = task.redoes.task
        if made := task.steps.filter(action__tool=tool).effects():
            return made[0]
    return None
