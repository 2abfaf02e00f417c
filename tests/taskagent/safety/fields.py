"""The text fields in which nothing is planted, and why. Every other one must hold planted text."""

from django.apps import apps
from django.db import models

from tests.taskagent.safety.planted import labels_in

NOT_PLANTED = {
    "digests, keys and secrets": """
        approvals.Dismissal.key approvals.Revision.fingerprint approvals.AuditHead.digest approvals.AuditEntry.previous
        approvals.AuditEntry.digest memory.Memory.key memory.Memory.topic memory.Spent.key memory.Run.key
        memory.Run.task_key memory.Run.draft_kind memory.Vector.digest memory.Vector.model accounts.Account.password
        accounts.Token.digest accounts.Token.hint accounts.Link.digest accounts.SetupLink.digest notices.Webhook.sealed
        tasks.Worker.key_marker tasks.Worker.workspace_markers tools.Blob.sha256 tools.Connection.sealed
        approvals.Revision.sealed tasks.SealedSecrets.sealed tools.OAuthGrant.sealed tools.OAuthGrant.address
        tasks.BackgroundCall.key tasks.BackgroundCall.subject
        tasks.Step.exchange tasks.Note.exchanges
    """,
    "names and values of a checked form": """
        approvals.RuleVersion.author approvals.AuditEntry.actor memory.Memory.window memory.Skill.name
        accounts.Account.name accounts.Account.email accounts.Account.language accounts.Account.zone
        accounts.Account.browser_zone tasks.Task.zone
        accounts.Account.browser_language tasks.Schedule.cron tasks.Schedule.zone tasks.Step.label tasks.Variable.name
        teams.Message.sender teams.Message.recipient teams.Team.name teams.Subtask.member teams.Subtask.assignee
        teams.Attempt.member tools.Connection.name approvals.ToolAlias.start approvals.ToolAlias.other
        memory.Memory.needs tasks.Task.offer tools.OAuthGrant.connected_by
    """,
    "the product's own bookkeeping": """
        memory.Evidence.before
        approvals.Rule.shipped_as approvals.AuditEntry.kind accounts.FailedSignIn.address tasks.Task.skill_versions
        tasks.Step.spent_limits tasks.Purge.totals tasks.Worker.name teams.TeamRun.opened teams.Attempt.shortfall
        teams.Attempt.counted tools.KnownServer.name tools.KnownServer.address tools.KnownServer.tools
        memory.Trust.task_ids memory.Trust.restarted_because memory.ToolSchema.fingerprint memory.ToolSchema.text
        tasks.Step.waits_for tasks.KeptRecord.kind tasks.KeptData.name tasks.Task.earlier_askers
        tasks.BulkRejection.revisions tasks.BulkRejection.outcomes tasks.BulkRejection.taught tasks.JobState.job
    """,
    "made from text that is planted in another field": """
        memory.TriggerWords.words memory.TriggerWords.keyword memory.TriggerWords.topics
        memory.Induction.document memory.Memory.worded_from memory.Term.text memory.Skill.key
        tasks.Task.skill_parts tasks.Task.result_wording tasks.Step.given teams.TeamRun.plan
        tools.FormerFile.name tasks.Schedule.wordings teams.Claim.wordings tasks.BulkRejection.reason
        tasks.BackgroundCall.answer tasks.Task.images tasks.SeenValue.place
        tasks.Allowance.command_kind tasks.Inquiry.remark_wording tasks.Task.goal_wording tasks.KeptRecord.gaps
    """,
}
# The labels of planted text that is stored, and that no page of the tour shows.
UNSHOWN = """
    advice alias annotation claim-subject claimant correction cue description key plan-objection session
    stranger writes
"""


def text_fields():
    """Each field's name, with the labels of the planted text that it holds."""
    for model in apps.get_models():
        for field in model._meta.fields:
            if _holds_text(field) and model._meta.app_label not in ("auth", "contenttypes", "sessions"):
                values = list(model._base_manager.values_list(field.name, flat=True))
                yield f"{model._meta.label}.{field.name}", labels_in(repr(values))


def _holds_text(field):
    numbers_and_times = models.IntegerField | models.FloatField | models.DecimalField | models.DateField
    others = models.BooleanField | models.BinaryField | models.UUIDField | models.DurationField | models.ForeignKey
    return not field.choices and not isinstance(field, numbers_and_times | others)
