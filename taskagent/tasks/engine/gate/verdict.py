"""Whether a call passes, asks or is denied: what the rules say, in the light of what has happened in its task."""

from collections.abc import Iterable
from dataclasses import replace

from django.db.models import QuerySet

from approvals import gate
from approvals.analysis.facts import CONTAINED
from approvals.arguments import leaves_out
from approvals.models import Action, Effect, Risk, Rule
from approvals.phrases import from_wording, say, sentences
from approvals.proposal import Breach, Proposal
from approvals.rules.overrides import examine, with_overrides
from approvals.rules.rulebook import INFERRED, Rulebook, Verdict
from approvals.scrutiny import Scrutiny
from approvals.sources.source import Origin
from memory.library import trust
from taskagent.tasks.engine.gate import undo_terms
from taskagent.tasks.engine.gate.allowances import allowance_for, verdict_by
from taskagent.tasks.engine.gate.propose import as_unrunnable, propose_again
from taskagent.tasks.engine.gate.scrutiny import scrutinise
from taskagent.tasks.engine.journal import describe
from taskagent.tasks.engine.rights import Rights, within_rights
from taskagent.tasks.engine.skills.trust import plan_behind
from taskagent.tasks.engine.vault import Vault, conceal_call
from taskagent.tasks.models import Step, Task
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.undo.inverse.promise import with_inverse

SCRUTINY, BREACH = "scrutiny", "breach"  # keys in `Proposal.findings`
RESTORED = say("A backup was restored, and this may already have been done after it was taken.")


def context_of(task: Task) -> dict[str, str]:
    """Who is calling, by the names that they have now."""
    names = {"agent": task.agent.name, "requester": task.requester.name, "task_type": task.type_name}
    return names | ({INFERRED: "yes"} if task.is_type_inferred else {})


def judge_ahead(task: Task, proposals: Iterable[Proposal]) -> None:
    """Does the slow part of presenting or clearing these calls, before the task is locked. Nothing is stored.

    Each proposal keeps what was found. Under the lock that is used only if all that it rests on is still the same.
    """
    vault = Vault(task)
    for proposal in proposals:
        ruled = _ruled(vault, proposal)
        _by_the_rules(task, vault.config.rulebook, ruled)
        _ = ruled.stored, proposal.fingerprint


def as_ruled(task: Task, proposal: Proposal) -> Proposal:
    """The proposal under the overrides and the task's rights, with its sources and concerns.

    Its credentials are concealed for the record. No tool is asked, so it may run under the lock.
    """
    vault = Vault(task)
    ruled = _ruled(vault, proposal)
    vault.keep()
    return ruled


def verdict_on(
    task: Task,
    proposal: Proposal,
    *,
    repeats: Action | None,
    skill_id: int | None,
    undoes: Action | None,
    is_asked: bool = False,
) -> Verdict:
    """The verdict on a call. The first test that applies decides, and only an allowance is looser than the rules.

    A call that `is_asked` already has a card, and is left to those who see it. Rejecting an identical call does not
    deny it, and an allowance does not pass it.
    """
    if proposal.call.tool == ASK_PERSON.name and not proposal.problem:
        return Verdict(Effect.ASK, say("A question always goes to a person."), policy=Rule(risk=Risk.LOW))
    verdict = _by_the_rules(task, task.config.rulebook, proposal)
    if verdict.effect == Effect.DENY:
        return verdict
    if undoes:
        verdict = undo_terms.asking(verdict, undoes)
        warnings = [_warning_about(repeats) if repeats else "", RESTORED if task.was_turned_back else ""]
        return replace(verdict, why=sentences(*warnings, verdict.why))
    if not is_asked and (rejected := rejection_of(task, proposal)):
        why = say("This same call was already rejected in this task. {comment}", comment=rejected.comment)
        return Verdict(Effect.DENY, why, policy=rejected.revision)  # so that only its deciders can reopen it
    if repeats:
        return replace(verdict, effect=Effect.ASK, why=_warning_about(repeats) or verdict.why)
    if why := _doubt_about_write(task, proposal, verdict, skill_id):
        return replace(verdict, effect=Effect.ASK, why=why)
    if verdict.effect == Effect.ALLOW and proposal.sources is None and not proposal.facts.kinds <= CONTAINED:
        return replace(verdict, effect=Effect.ASK, why=say("Where its values came from could not be worked out."))
    if verdict.effect == Effect.ASK and not is_asked and (allowance := allowance_for(task, proposal, verdict)):
        return verdict_by(allowance)
    return verdict


def asks_despite_allowances(step: Step) -> bool:
    """Whether the same call would ask again even if a person allowed it for the rest of the task."""
    kept = Scrutiny.of(step.action.revision)
    proposal = replace(propose_again(step.action), sources=kept.sources, concerns=kept.concerns)
    verdict = gate.classify(step.task.config.rulebook, proposal, context_of(step.task))
    return bool(_doubt_about_write(step.task, proposal, verdict, step.skill_id))


def rejection_of(task: Task, proposal: Proposal) -> Action | None:
    """The rejection of this same call that still stands, if any.

    A call that leaves out an argument is another call, even if the value was the default: that may be just what the
    person asked for.
    """
    for action in rejections(task, proposal.fingerprint):
        same = action.revisions.filter(fingerprint=proposal.fingerprint)
        if not all(leaves_out(proposal.call.args, revision.args) for revision in same):
            return action
    return None


def rejections(task: Task, fingerprint: str) -> list[Action]:
    """The rejected actions with this fingerprint that were not reopened, in the task, its ancestors or its team."""
    if not (task.has_rejections or task.parent_id or task.redoes_id):
        return []
    binding = [*task.lineage, *task.teammates]
    rejected = Action.objects.filter(status=Action.Status.REJECTED, is_reopened=False, step__task__in=binding)
    return list(rejected.filter(revisions__fingerprint=fingerprint).order_by("id"))


def _by_the_rules(task: Task, rulebook: Rulebook, proposal: Proposal) -> Verdict:
    classify = undo_terms.by_the_rules if task.driver == Task.Driver.UNDO else gate.classify
    return classify(rulebook, proposal, context_of(task))


def _ruled(vault: Vault, proposal: Proposal) -> Proposal:
    ruled = _under_terms(vault, proposal)
    if ruled.problem or not ruled.breach or not _may_be_told(vault.task, vault.config.rulebook, ruled, ruled.breach):
        return ruled
    if BREACH not in proposal.findings:
        proposal.findings[BREACH] = as_unrunnable(proposal, ruled.breach.why)
    return _under_terms(vault, proposal.findings[BREACH])


def _may_be_told(task: Task, rulebook: Rulebook, ruled: Proposal, breach: Breach) -> bool:
    """Whether the write is not denied, and its agent could have read for itself what shows that it must fail.

    Even an error that names no row would let the agent test one condition after another, with nobody asked.
    """
    if gate.classify(rulebook, ruled, context_of(task)).effect == Effect.DENY:
        return False
    if breach.read_args is None:
        return True
    read = replace(ruled.judged_call, args={**ruled.judged_call.args, **breach.read_args})
    read, facts = examine(read, breach.read_facts, rulebook.overrides)
    return rulebook.classify(read, facts.as_json(), context_of(task), ruled.scrutiny).effect == Effect.ALLOW


def _under_terms(vault: Vault, proposal: Proposal) -> Proposal:
    task, rulebook = vault.task, vault.config.rulebook
    terms = (rulebook, Rights.of(task).read_only, frozenset(vault.known))
    if terms not in proposal.findings:
        is_question = proposal.call.tool == ASK_PERSON.name
        limited = proposal if is_question else within_rights(task, with_overrides(proposal, rulebook.overrides))
        limited = with_inverse(limited, vault.config.inverses, is_outside=task.is_outside)
        proposal.findings[terms] = conceal_call(vault, limited), dict(vault.new)
    kept: tuple[Proposal, dict[str, str]] = proposal.findings[terms]
    ruled, found = kept
    vault.add(found)
    if not _needs_scrutiny(task, rulebook, ruled):
        return ruled
    if SCRUTINY not in proposal.findings:
        proposal.findings[SCRUTINY] = scrutinise(task, ruled)
    if (scrutiny := proposal.findings[SCRUTINY]) and (SCRUTINY, terms) not in proposal.findings:
        proposal.findings[SCRUTINY, terms] = replace(ruled, sources=scrutiny.sources, concerns=scrutiny.concerns)
    scrutinised: Proposal = proposal.findings.get((SCRUTINY, terms), ruled)
    return scrutinised


def _needs_scrutiny(task: Task, rulebook: Rulebook, ruled: Proposal) -> bool:
    """Every call does, except a read or a new file that the rules allow without asking for its sources or concerns."""
    if ruled.sources is not None or ruled.problem or ruled.is_put_off or ruled.call.tool == ASK_PERSON.name:
        return False
    if not ruled.facts.kinds <= CONTAINED or (ruled.based_on and ruled.based_on.sources is not None):
        return True
    return gate.classify(rulebook, ruled, context_of(task)).effect != Effect.ALLOW


def _warning_about(repeated: Action) -> str:
    if repeated.undone == Action.Undone.WHOLLY:
        return say("This repeats a call that a person has undone.")
    if repeated.status == Action.Status.SUCCEEDED:
        return say("This repeats a call that has already taken effect.")
    if repeated.started_at or repeated.status in Action.UNSTARTED:
        return say("This repeats a call whose first attempt may still land.")
    return ""


def _doubt_about_write(task: Task, proposal: Proposal, verdict: Verdict, skill_id: int | None) -> str:
    """Why a write must ask whatever rules and allowances say, if it must."""
    if proposal.facts.read_only:
        return ""
    if made := _made_before_correction(task, proposal.call.tool):
        return say("The task that this one corrects has already made {call}.", call=describe(made))
    if undone := _undone_before(task, proposal.call.tool):
        return say("A person has undone {call} in this task.", call=describe(undone))
    if task.was_turned_back:
        return RESTORED
    if why := Rights.of(task).caution or _doubt_about_skill(task, skill_id, proposal):
        return sentences(why, verdict.why if verdict.effect == Effect.ASK else "")
    if verdict.effect == Effect.ALLOW and (refused := _rejected_against_rules(task, proposal.call.tool)):
        return say("A person has rejected {call} in this task, though the rules allow it.", call=describe(refused))
    if verdict.effect == Effect.ALLOW and (refused := _rejected_in_other_words(task, proposal)):
        return say(
            "A person has rejected {call} in this task, and this may have the same target.", call=describe(refused)
        )
    return ""


def _rejected_against_rules(task: Task, tool: str) -> Action | None:
    """A call of the tool that a person rejected in this task, though the rules allow it.

    An untrusted skill's refund is an example. The model that takes over must not make it with another memo.
    """
    if not task.has_rejections:
        return None
    rejected = _standing_rejections(task, tool)
    return rejected.filter(revisions__rule__effect=Effect.ALLOW, revisions__decisions__approved=False).first()


def _rejected_in_other_words(task: Task, proposal: Proposal) -> Action | None:
    """A rejected call of the tool with a target from prose, if this one's has no source, as a respelling has none."""
    if not task.has_rejections or not any(
        one.is_target and one.origin == Origin.NONE for one in proposal.sources or ()
    ):
        return None
    rejected = _standing_rejections(task, proposal.call.tool).filter(revisions__decisions__approved=False)
    return next((action for action in rejected if Scrutiny.of(action.revision).prose_targets), None)


def _standing_rejections(task: Task, tool: str) -> QuerySet[Action]:
    return Action.objects.filter(step__task=task, tool=tool, status=Action.Status.REJECTED, is_reopened=False)


def _undone_before(task: Task, tool: str) -> Action | None:
    """A call of the tool that was undone in this task, in one that it corrects, or in its team."""
    if not task.may_know_undone:
        return None
    return Action.objects.exclude(undone="").filter(tool=tool, step__task__in=[*task.lineage, *task.teammates]).last()


def _made_before_correction(task: Task, tool: str) -> Action | None:
    while task.redoes:
        task = task.redoes.task
        if made := task.steps.filter(action__tool=tool).effects():
            return made[0]
    return None


def _doubt_about_skill(task: Task, version_id: int | None, proposal: Proposal) -> str:
    """Why this write must ask now, or "". `version_id` is the step's `skill_id`, if a skill made it."""
    if version_id is None and task.driver != Task.Driver.SKILL:
        return _repeats_skill(task, proposal) if task.skill_id else ""
    if task.is_skill_aided:
        return say("A model chose this skill for the goal and filled in its parameters, so each write asks.")
    return from_wording(trust.probation(*plan_behind(task, version_id), version_id))


def _repeats_skill(task: Task, proposal: Proposal) -> str:
    """A warning if the model that took over from a skill calls a tool with which the skill has had an effect."""
    if not (made := task.history().exclude(skill=None).filter(action__tool=proposal.call.tool).effects()):
        return ""
    if same := next((action for action in made if action.revision.fingerprint == proposal.fingerprint), None):
        return say(
            "The skill has already made this very call, so it would take effect twice: {call}.", call=describe(same)
        )
    return say("The skill has already made {call}. Check that this does not repeat it.", call=describe(made[-1]))
