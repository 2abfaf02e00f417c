"""Every page's address, by area."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from taskagent.pages import agents, attachments, audit, connect, files, home, mailbox, notifications, task_types, tools
from taskagent.pages.connections import oauth
from taskagent.pages.connections import views as connections
from taskagent.pages.inbox import bulk, provenance, take_back, undo
from taskagent.pages.inbox import views as inbox
from taskagent.pages.insights import overview, rows
from taskagent.pages.inverses import views as inverses
from taskagent.pages.memories import editing as memory_editing
from taskagent.pages.memories import views as memories
from taskagent.pages.people import account, sign_in, tokens
from taskagent.pages.people import views as people
from taskagent.pages.rules import editing as rule_editing
from taskagent.pages.rules import trying as rule_trying
from taskagent.pages.rules import views as rules
from taskagent.pages.skills import editing as skill_editing
from taskagent.pages.skills import trying as skill_trying
from taskagent.pages.skills import views as skills
from taskagent.pages.tasks import new_task, schedules, teaching, undo_task
from taskagent.pages.tasks import views as tasks
from taskagent.pages.teams import editing as team_editing
from taskagent.pages.teams import views as teams

urlpatterns = [
    path("", home.home, name="home"),
    path("get-started", home.checklist, name="checklist"),
    # The inbox
    path("inbox", inbox.inbox, name="inbox"),
    path("inbox/<int:pk>", inbox.card, name="card"),
    path("inbox/<int:pk>/take-back", take_back.take_back_approval, name="take-back"),
    path("inbox/<int:pk>/take-back/offer", take_back.offer, name="take-back-offer"),
    path("inbox/<int:pk>/undo", undo.ask_for_undo, name="undo"),
    path("inbox/<int:pk>/reopen", inbox.reopen_card, name="reopen"),
    path("inbox/<int:pk>/from-now-on", inbox.from_now_on, name="from-now-on"),
    path("revisions/<int:pk>/sources/<int:index>", provenance.source_of_value, name="source"),
    path("inbox/together", bulk.together, name="together"),
    path("inbox/reject", bulk.reject_matches, name="reject-matches"),
    path("inbox/rejections/<int:pk>", bulk.rejection, name="rejection"),
    path("pause", inbox.pause, name="pause"),
    path("resume", inbox.resume, name="resume"),
    # Tasks, templates and schedules
    path("tasks", tasks.tasks, name="tasks"),
    path("tasks/new", new_task.new_task, name="new-task"),
    path("tasks/<int:pk>", tasks.task_page, name="task"),
    path("tasks/<int:pk>/earlier/<int:seq>", tasks.earlier, name="earlier"),
    path("tasks/<int:pk>/events.jsonl", tasks.export, name="export-timeline"),
    path("tasks/<int:pk>/cancel", tasks.steer, {"verb": "cancel"}, name="cancel"),
    path("tasks/<int:pk>/pause", tasks.steer, {"verb": "pause"}, name="pause-task"),
    path("tasks/<int:pk>/resume", tasks.steer, {"verb": "resume"}, name="resume-task"),
    path("tasks/<int:pk>/retry", tasks.steer, {"verb": "retry"}, name="retry-task"),
    path("tasks/<int:pk>/variables/<slug:name>", tasks.variable_page, name="variable"),
    path("tasks/<int:pk>/variables/<slug:name>/download", tasks.download_variable, name="download-variable"),
    path("tasks/<int:pk>/again", tasks.run_again, name="run-again"),
    path("tasks/<int:pk>/undo", undo_task.undo_task_page, name="undo-task"),
    path("tasks/<int:pk>/reply", new_task.reply_to_task, name="reply"),
    path("tasks/templates", new_task.templates, name="templates"),
    path("tasks/templates/new", new_task.edit_template, name="new-template"),
    path("tasks/templates/<int:pk>", new_task.edit_template, name="template"),
    path("tasks/templates/<int:pk>/delete", new_task.remove_template, name="delete-template"),
    path("schedules", schedules.schedules, name="schedules"),
    path("schedules/new", schedules.edit, name="new-schedule"),
    path("schedules/preview", schedules.preview, name="preview-schedule"),
    path("schedules/<int:pk>", schedules.edit, name="schedule"),
    path("schedules/<int:pk>/change", schedules.change, name="change-schedule"),
    path("steps/<int:pk>", tasks.step_details, name="step"),
    # Reviews, corrections and task types
    path("tasks/review", teaching.reviews, name="reviews"),
    path("tasks/<int:pk>/memories", teaching.given, name="given"),
    path("tasks/<int:pk>/memories/<int:memory_id>/dispute", teaching.dispute_memory, name="dispute"),
    path("steps/<int:pk>/redo", teaching.redo_step, name="redo"),
    path("settings/task-types", task_types.task_types, name="task-types"),
    path("settings/task-types/new", task_types.edit, name="new-task-type"),
    path("settings/task-types/<int:pk>", task_types.edit, name="task-type"),
    # Memories
    path("memories", memories.memories, name="memories"),
    path("memories/yours", memories.yours, name="your-preferences"),
    path("memories/review", memories.candidates, name="memory-candidates"),
    path("memories/review/conflicts", memories.conflicts, name="memory-conflicts"),
    path("memories/review/stale", memories.stale, name="stale-memories"),
    path("memories/consolidate", memories.consolidate, name="consolidate"),
    path("memories/import", memory_editing.import_file, name="import-memories"),
    path("memories/export.<slug:extension>", memories.export, name="export-memories"),
    path("memories/new", memory_editing.add, name="new-memory"),
    path("memories/<int:pk>", memories.memory_page, name="memory"),
    path("memories/<int:pk>/edit", memory_editing.edit, name="edit-memory"),
    path("memories/<int:pk>/widen", memory_editing.widen, name="widen-memory"),
    path("memories/<int:pk>/merge", memory_editing.choose_merge, name="merge-memory"),
    path("memories/<int:pk>/curate", memory_editing.curate, name="curate"),
    # Skills
    path("skills", skills.skills, name="skills"),
    path("skills/review", skills.review, name="review-skills"),
    path("skills/try", skill_trying.try_goal, name="try-goal"),
    path("skills/settings", skill_editing.settings_page, name="skill-settings"),
    path("skills/import", skill_editing.import_files, name="import-skills"),
    path("skills/export.yaml", skills.export_all, name="export-skills"),
    path("skills/new", skill_editing.add, name="new-skill"),
    path("skills/runs", skills.runs, name="runs"),
    path("skills/runs/upload", skills.upload, name="upload-runs"),
    path("skills/runs/<int:pk>", skills.run_page, name="run"),
    path("skills/<int:pk>", skills.skill_page, name="skill"),
    path("skills/<int:pk>/edit", skill_editing.edit, name="edit-skill"),
    path("skills/<int:pk>/change", skill_editing.change, name="change-skill"),
    path("skills/<int:pk>/runs", skills.runs, name="source-runs"),
    path("skills/<int:pk>/versions/<int:number>", skills.version_page, name="skill-version"),
    path("skills/<int:pk>/export.yaml", skills.export, name="export-skill"),
    path("skills/<int:pk>/SKILL.md", skills.export_agent_skill, name="export-agent-skill"),
    path("memories/<int:pk>/SKILL.md", skills.export_procedure, name="export-procedure"),
    # Teams
    path("teams", teams.teams, name="teams"),
    path("teams/new", team_editing.add, name="new-team"),
    path("teams/import", team_editing.import_files, name="import-teams"),
    path("teams/export.yaml", teams.export_all, name="export-teams"),
    path("teams/<int:pk>", teams.team_page, name="team"),
    path("teams/<int:pk>/edit", team_editing.edit, name="edit-team"),
    path("teams/<int:pk>/delete", team_editing.delete, name="delete-team"),
    path("teams/<int:pk>/export.yaml", teams.export, name="export-team"),
    path("teams/<int:pk>/versions/<int:number>", teams.version_page, name="team-version"),
    path("teams/<int:pk>/versions/<int:number>/restore", team_editing.restore, name="restore-team"),
    path("tasks/team-preview", teams.preview, name="preview-team"),
    path("subtasks/<int:pk>/reprioritise", teams.steer, {"verb": "reprioritise"}, name="reprioritise"),
    path("subtasks/<int:pk>/reassign", teams.steer, {"verb": "reassign"}, name="reassign"),
    # Rules
    path("rules", rules.rules, name="rules"),
    path("rules/<int:pk>/change", rule_editing.change, name="change-rule"),
    path("rules/aliases/<int:pk>/remove", rule_editing.remove_alias, name="remove-alias"),
    path("rules/new", rule_editing.edit, name="new-rule"),
    path("rules/new/backtest", rule_editing.forecast, name="backtest-rule"),
    path("rules/new/try", rule_editing.try_draft, name="try-rule"),
    path("rules/<int:pk>", rule_editing.edit, name="rule"),
    path("rules/<int:pk>/backtest", rule_editing.forecast, name="backtest-rule"),
    path("rules/<int:pk>/try", rule_editing.try_draft, name="try-rule"),
    path("rules/try", rule_trying.try_call, name="try-call"),
    path("rules/history", rules.history, name="rule-history"),
    path("rules/<int:pk>/history", rules.history, name="rule-history"),
    path("rules/observed", rules.observed, name="observed"),
    path("rules/suggestions", rule_editing.suggested, name="suggestions"),
    path("rules/export", rules.export, name="export-rules"),
    path("rules/import", rule_editing.import_file, name="import-rules"),
    # Insights
    path("insights", overview.insights, name="insights"),
    path("insights/rows", rows.rows, name="insight-rows"),
    # Connections and tools
    path("settings/connections", connections.connections, name="connections"),
    path("settings/connections/new/<slug:variety>", connections.add, name="new-connection"),
    path("settings/connections/<int:pk>", connections.edit, name="connection"),
    path("settings/connections/<int:pk>/test", connections.test, name="test-connection"),
    path("settings/connections/<int:pk>/remove", connections.remove, name="remove-connection"),
    path("settings/connections/oauth", oauth.connect, name="connect-server"),
    path("settings/connections/oauth/<slug:issuer>/callback", oauth.callback, name="oauth-callback"),
    path("settings/connections/oauth/<int:pk>/disconnect", oauth.disconnect, name="disconnect-server"),
    path("settings/tools", tools.tools, name="tools"),
    path("settings/tools/overrides", tools.overrule, name="overrule"),
    path("settings/tools/undo", inverses.edit, name="inverse"),
    path("settings/tools/undo/remove", inverses.remove, name="remove-inverse"),
    # People and signing in
    path("setup/<str:secret>", sign_in.setup, name="setup"),
    path("forgot-password", sign_in.forgot, name="forgot"),
    path("settings/account", account.account, name="account"),
    path("settings/tokens", tokens.tokens, name="tokens"),
    path("settings/tokens/new", tokens.new_personal, name="new-token"),
    path("settings/tokens/new-for-agent", tokens.new_for_agent, name="new-agent-token"),
    path("settings/tokens/<int:pk>/revoke", tokens.revoke, name="revoke-token"),
    path("settings/tokens/<int:pk>/observe", tokens.observe, name="observe-token"),
    path("settings/people", people.people, name="people"),
    path("settings/people/invite", people.invite, name="invite"),
    path("settings/people/<int:pk>", people.person, name="person"),
    path("settings/people/<int:pk>/change", people.change, name="change-person"),
    path("settings/people/groups/new", people.edit_group, name="new-group"),
    path("settings/people/groups/<int:pk>", people.edit_group, name="group"),
    path("settings/people/groups/<int:pk>/delete", people.remove_group, name="delete-group"),
    path("sign-in", sign_in.sign_in, name="sign-in"),
    path("sign-in/<str:secret>", sign_in.link, name="link"),
    path("sign-out", LogoutView.as_view(next_page="sign-in"), name="sign-out"),
    # Files, connecting an agent, and the demo's mailbox
    path("revisions/<int:pk>/files/<path:name>", files.pinned_file, name="pinned-file"),
    path("revisions/<int:pk>/contents/<int:index>", attachments.pinned_contents, name="pinned-contents"),
    path("revisions/<int:pk>/picture", files.previewed_picture, name="previewed-picture"),
    path("steps/<int:pk>/images/<int:place>", files.step_image, name="step-image"),
    path("tasks/<int:pk>/attachments/<path:name>", files.attachment, name="attachment"),
    path("tasks/<int:pk>/files/<path:name>", files.task_file, name="task-file"),
    path("connect", connect.connect, name="connect"),
    path("connect/<int:pk>", connect.connecting, name="connecting"),
    path("connect/taskagent_client.py", connect.client_file, name="client-file"),
    path("connect/taskagent_hook.pyz", connect.hook_download, name="hook-file"),
    path("connect/coding-rules", connect.switch_coding_rules, name="coding-rules"),
    path("connect/documentation-hosts", connect.save_hosts, name="documentation-hosts"),
    path("mailbox", mailbox.messages, name="mailbox"),
    path("mailbox/<slug:key>", mailbox.message_page, name="message"),
    path("mailbox/<slug:key>.eml", mailbox.eml, name="eml"),
    path("mailbox/<slug:key>/<int:index>", mailbox.attachment, name="message-file"),
    path("mailbox/<slug:key>/<int:index>/contents", mailbox.attachment_contents, name="message-file-contents"),
    # Other settings
    path("settings/agents", agents.agents, name="agents"),
    path("settings/agents/new", agents.edit, name="new-agent"),
    path("settings/agents/preview", agents.preview, name="preview-agent"),
    path("settings/agents/<int:pk>", agents.edit, name="agent"),
    path("settings/agents/<int:pk>/remove", agents.remove, name="remove-agent"),
    path("settings/notifications", notifications.notifications, name="notifications"),
    path("settings/notifications/<slug:name>", notifications.address, name="channel"),
    path("settings/notifications/<slug:name>/remove", notifications.remove, name="remove-channel"),
    path("settings/notifications/<slug:name>/test", notifications.try_channel, name="try-channel"),
    path("settings/audit", audit.log, name="audit"),
    path("settings/audit/verify", audit.verify, name="verify-audit"),
    path("settings/audit/export.<slug:extension>", audit.export, name="export-audit"),
]
