"""Every page, and who is served. All other roles are refused."""

from django.core.files.uploadedfile import SimpleUploadedFile

from approvals.models import Override
from approvals.rules.editing import shipped_set
from approvals.rules.files import stamp_of
from approvals.rules.suggestions import suggestions
from taskagent.curation import memory_verbs
from taskagent.insights.models import Measure
from taskagent.tasks.models import Agent
from taskagent.tasks.verbs.pause_all import pause_all
from taskagent.tools.models import Connection
from tests.taskagent.safety.furniture import PASSWORD, crew_source, skill_source
from tests.taskagent.safety.planted import planted
from tests.taskagent.safety.routes import ADMINS, ANYONE, OPERATORS, OWNER, get, post


def file(text):
    return lambda site: SimpleUploadedFile("upload", text.encode())


def all_paused(site):
    pause_all(site.operator, planted("pause"))


def nothing_connected(site):
    Connection.objects.all().delete()


def everyone_hooked(site):
    for person in (site.operator, site.teammate):
        person.webhooks.create(channel="slack", sealed=site.admin.webhooks.first().sealed)


def suggested(site):
    return suggestions("action__step__task")[0].key


def ticked(site):
    return f"{site.pending.action_id}:1"


NEW_PASSWORD = {"password": "another passphrase", "again": "another passphrase"}
TIMED = {"goal": "Count the stock", "cron": "0 9 * * mon", "zone": "UTC"}
POLICY = {"risk": "low", "quorum": 1, "expiry_hours": 24, "escalation_hours": 4}
RULE = {"name": "New", "tool": "ledger__pay", "condition": "true", "effect": "deny", "enabled": "on", **POLICY}
TRIAL = {"try-tool": "shell", "try-text": "ls"}
AGENT = {"name": "clerk", "tier": "strong", "tools": "*", **Agent().limits()}
DATABASE = {"name": "copy", "path": "shop.sqlite3"}
RUN = '{"goal": "Count", "accepted": true, "steps": [{"tool": "count", "args": {}}]}'
VARIETIES = ("model", "postgresql", "mysql", "sqlite", "smtp", "http", "mcp-command", "mcp-url", "shell")

PAGES = [
    # Getting in
    get("/healthz", ANYONE),
    get("/metrics", {"scraper"}),
    get("/sign-in", ANYONE),
    post("/sign-in", ANYONE, {"username": "otto", "password": PASSWORD}),
    get("/sign-in/$link", ANYONE),
    post("/sign-in/$link", ANYONE),
    get("/sign-in/$invitation", ANYONE),
    post("/sign-in/$invitation", ANYONE, NEW_PASSWORD),
    post("/sign-out", ANYONE, stores=False),
    get("/setup/$setup", ANYONE),
    get("/setup/used", ANYONE, status=410),
    post("/setup/$setup", ANYONE, {"name": "ann", **NEW_PASSWORD}),
    get("/forgot-password", ANYONE),
    post("/forgot-password", ANYONE, {"who": "otto"}),
    get("/", OPERATORS),
    get("/get-started", ADMINS, given=nothing_connected),
    # Deciding
    get("/inbox", OPERATORS),
    *(get(f"/inbox/$pending.action_id?mode={mode}", OPERATORS) for mode in ("reject", "edit", "json", "allow")),
    get("/inbox/$presented.action_id?mode=edit", OPERATORS),
    post("/inbox/$pending.action_id", OPERATORS, {"revision": 1, "decision": "approve", "comment": "Fine"}),
    post("/inbox/$pending.action_id/from-now-on", OPERATORS, {"revision": 1}, stores=False),
    post("/inbox/$approved.action_id/take-back", OPERATORS, {"seen": 1}),
    get("/inbox/$approved.action_id/take-back/offer?seen=2", OPERATORS),
    post("/tasks/$allowance.task_id/allowances/$allowance/revoke", OPERATORS),
    post("/inbox/$step.action_id/undo", OPERATORS, {"reason": "A mistake"}),
    post("/inbox/$rejected.action_id/reopen", OPERATORS),
    post("/inbox/together", OPERATORS, {"tick": ticked, "decision": "reject"}),
    get("/inbox?q=a&agent=robot&risk=high", OPERATORS),
    get("/inbox/reject", OPERATORS),
    post("/inbox/reject", OPERATORS, {"revisions": "1"}),
    get("/inbox/rejections/$rejection", OPERATORS),
    post("/inbox/rejections/$rejection", OPERATORS),
    get("/pause", OPERATORS),
    get("/pause", OPERATORS, given=all_paused),
    post("/pause", OPERATORS, {"reason": "A drill"}),
    post("/resume", OWNER, given=all_paused),
    get("/revisions/$pinned/files/$file", OPERATORS),
    *(get(f"/revisions/$pinned/contents/{index}", OPERATORS) for index in range(3)),
    get("/revisions/$pinned/sources/0", OPERATORS),
    get("/revisions/$picture/picture", OPERATORS),
    get("/steps/$illustrated/images/0", OPERATORS),
    # Tasks
    get("/tasks", OPERATORS),
    get("/tasks/new?template=$template", OPERATORS),
    post("/tasks/new", OPERATORS, {"goal": "Count the stock", "task_type": "counting"}),
    get("/tasks/team-preview?team=$team", OPERATORS),
    get("/tasks/review", OPERATORS),
    post("/tasks/review", OPERATORS, {"tasks": "$done", "accepted": "on"}),
    get("/tasks/$done", OPERATORS),
    post("/tasks/$done", OPERATORS, {"accepted": "true", "comment": "Good"}),
    post("/tasks/$waiting", OPERATORS, {"instruction": "Be brief"}),
    get("/tasks/$done/earlier/20", OPERATORS),
    get("/tasks/$done?q=e", OPERATORS),
    get("/tasks/$done/events.jsonl", OPERATORS),
    get("/tasks/$done?q=planted", OPERATORS),
    get("/tasks/$done/events.jsonl", OPERATORS),
    post("/tasks/$waiting/cancel", OPERATORS),
    post("/tasks/$waiting/pause", OPERATORS),
    post("/tasks/$paused/resume", OPERATORS),
    post("/tasks/$failed/retry", OPERATORS),
    post("/tasks/$done/again", OPERATORS),
    get("/tasks/$done/undo", OPERATORS),
    post("/tasks/$changed/undo", OPERATORS, {"seen": "$changes", "actions": "$change.action_id"}),
    get("/tasks/$done/reply", OPERATORS),
    post("/tasks/$done/reply", OPERATORS, {"message": "And last week?"}),
    get("/tasks/$waiting/variables/$variable", OPERATORS),
    get("/tasks/$waiting/variables/$variable/download", OPERATORS),
    get("/tasks/$done/attachments/$attachment", OPERATORS),
    get("/tasks/$done/files/$file", OPERATORS),
    get("/tasks/$done/memories", OPERATORS),
    post("/tasks/$failed/memories/$fact/dispute", OPERATORS, {"comment": "Not so"}),
    get("/steps/$step", OPERATORS),
    get("/steps/$step/redo", OPERATORS),
    post("/steps/$step/redo", OPERATORS, {"editor": "json", "argument-0": '{"path": "a.md", "content": "b"}'}),
    post("/subtasks/$queued/reprioritise", OPERATORS, {"priority": 3}),
    post("/subtasks/$broken/reassign", OPERATORS, {"to": "one"}),
    get("/mailbox", OPERATORS),
    get("/mailbox/$message", OPERATORS),
    get("/mailbox/$message.eml", OPERATORS),
    get("/mailbox/$message/0", OPERATORS),
    get("/mailbox/$message/0/contents", OPERATORS),
    # Insights
    get("/insights", OPERATORS),
    *(get(f"/insights/rows?measure={measure}", OPERATORS) for measure in Measure.values),
    # Templates and schedules
    get("/tasks/templates", OPERATORS),
    get("/tasks/templates/new", OPERATORS),
    post("/tasks/templates/new", OPERATORS, {"name": "Stock", "goal": "Count the stock"}),
    get("/tasks/templates/$template", OWNER),
    post("/tasks/templates/$template", OWNER, {"name": "Stock", "goal": "Count the stock"}),
    post("/tasks/templates/$template/delete", OWNER),
    get("/schedules", OPERATORS),
    get("/schedules/new", OPERATORS),
    post("/schedules/new", OPERATORS, TIMED),
    get("/schedules/preview?cron=0+9+*+*+mon&zone=UTC", OPERATORS),
    get("/schedules/$schedule", OWNER),
    post("/schedules/$schedule", OWNER, TIMED),
    post("/schedules/$schedule/change", OWNER, {"delete": ""}),
    # Memories
    get("/memories", OPERATORS),
    get("/memories/yours", OPERATORS),
    get("/memories/review", ADMINS),
    get("/memories/review/conflicts", ADMINS),
    get("/memories/review/stale", ADMINS),
    post("/memories/consolidate", ADMINS),
    get("/memories/import", ADMINS),
    post("/memories/import", ADMINS, {"file": file("kind,text\nfact,The shop opens at nine.")}),
    get("/memories/export.csv", ADMINS),
    get("/memories/new", ADMINS),
    post("/memories/new", ADMINS, {"kind": "fact", "text": "The shop opens at nine."}),
    get("/memories/$fact", OPERATORS),
    get("/memories/$fact/edit", ADMINS),
    post(
        "/memories/$fact/edit",
        ADMINS,
        {"text": "It opens at ten.", "seen": lambda site: memory_verbs.stamp_of(site.fact)},
    ),
    get("/memories/$preference/widen", ADMINS),
    post(
        "/memories/$preference/widen",
        ADMINS,
        {"everyone": "on", "text": "Be brief.", "seen": lambda site: memory_verbs.stamp_of(site.preference)},
    ),
    get("/memories/$fact/merge", ADMINS),
    post("/memories/$fact/curate", ADMINS, {"change": "retire"}),
    post("/memories/$preference/curate", OWNER, {"change": "retire"}),
    get("/memories/$procedure/SKILL.md", OPERATORS),
    # Skills
    get("/skills", OPERATORS),
    get("/skills/review", ADMINS),
    get("/skills/try", OPERATORS),
    post("/skills/try", OPERATORS, {"goal": "Run look-around"}, stores=False),
    get("/skills/settings", ADMINS),
    post("/skills/settings", ADMINS, {"requires_review": "on"}),
    get("/skills/import", ADMINS),
    post("/skills/import", ADMINS, {"chosen": file(skill_source("imported"))}),
    get("/skills/export.yaml", ADMINS),
    get("/skills/new", ADMINS),
    post("/skills/new", ADMINS, {"source": skill_source("added")}),
    get("/skills/runs", OPERATORS),
    get("/skills/runs/upload", ADMINS),
    post("/skills/runs/upload", ADMINS, {"file": file(RUN)}),
    get("/skills/runs/$run", OPERATORS),
    get("/skills/$skill", OPERATORS),
    get("/skills/$skill/edit", ADMINS),
    post("/skills/$skill/edit", ADMINS, {"source": skill_source("look-around"), "seen": 2}),
    post("/skills/$skill/edit", ADMINS, {"source": skill_source("look-around"), "check": ""}, stores=False),
    post("/skills/$skill/change", ADMINS, {"change": "disable"}),
    get("/skills/$skill/runs", OPERATORS),
    get("/skills/$skill/versions/2", OPERATORS),
    get("/skills/$skill/export.yaml", ADMINS),
    get("/skills/$skill/SKILL.md", OPERATORS),
    # Teams
    get("/teams", OPERATORS),
    get("/teams/new", ADMINS),
    post("/teams/new", ADMINS, {"source": crew_source("added")}),
    get("/teams/import", ADMINS),
    post("/teams/import", ADMINS, {"chosen": file(crew_source("imported"))}),
    get("/teams/export.yaml", ADMINS),
    get("/teams/$team", OPERATORS),
    get("/teams/$team/edit", ADMINS),
    post("/teams/$team/edit", ADMINS, {"source": crew_source("crew"), "seen": 2}),
    post("/teams/$spare_team/delete", ADMINS),
    get("/teams/$team/export.yaml", ADMINS),
    get("/teams/$team/versions/1", OPERATORS),
    post("/teams/$team/versions/1/restore", ADMINS),
    # Rules
    get("/rules", OPERATORS),
    post("/rules/$spare_rule/change", ADMINS, {"change": "off"}),
    post("/rules/$rule/change", ADMINS, {"change": "off"}, stores=False, warns=True),
    post("/rules/aliases/$tool_alias/remove", ADMINS),
    get("/rules/new", ADMINS),
    post("/rules/new", ADMINS, RULE),
    post("/rules/new/backtest", ADMINS, RULE, stores=False),
    post("/rules/new/try", ADMINS, RULE | TRIAL, stores=False),
    get("/rules/$rule", ADMINS),
    post("/rules/$rule", ADMINS, RULE | {"seen": lambda site: stamp_of(site.rule)}),
    post("/rules/$rule/backtest", ADMINS, RULE, stores=False),
    post("/rules/$rule/try", ADMINS, RULE | TRIAL, stores=False),
    get("/rules/try", OPERATORS),
    post("/rules/try", OPERATORS, TRIAL, stores=False),
    get("/rules/history", OPERATORS),
    get("/rules/$rule/history", OPERATORS),
    get("/rules/observed", OPERATORS),
    get("/rules/suggestions", ADMINS),
    post("/rules/suggestions", ADMINS, {"key": suggested, "dismiss": ""}),
    get("/rules/export", OPERATORS),
    get("/rules/import", ADMINS),
    post("/rules/import", ADMINS, {"text": "[{name: New, tool: pay, effect: deny}]"}, stores=False),
    # One's own settings
    get("/settings/account", OPERATORS),
    post("/settings/account", OPERATORS, {"change": "email", "email": "new@example.com", "current": PASSWORD}),
    get("/settings/notifications", OPERATORS),
    post("/settings/notifications", OPERATORS, {"least_risk": "high"}),
    get("/settings/notifications/slack", OPERATORS),
    post("/settings/notifications/webhook", ADMINS, {"address": "$hook"}),  # only admins may name a private address
    post("/settings/notifications/slack/remove", OPERATORS, given=everyone_hooked),
    post("/settings/notifications/email/test", OPERATORS),
    get("/settings/tokens", OPERATORS),
    get("/settings/tokens/new", OPERATORS),
    post("/settings/tokens/new", OPERATORS, {"label": "Laptop"}),
    get("/settings/tokens/new-for-agent", OPERATORS),
    post("/settings/tokens/new-for-agent", OWNER, {"label": "Laptop", "name": "robot"}),
    get("/settings/tokens/$token/revoke", OWNER),
    post("/settings/tokens/$token/revoke", OWNER),
    post("/settings/tokens/$token/observe", ADMINS, {"observe_only": "on"}),
    get("/connect", OPERATORS),
    post("/connect", OPERATORS, {"name": "report-bot"}),
    get("/connect/$token", OWNER),
    get("/connect/taskagent_client.py", OPERATORS),
    get("/connect/taskagent_hook.pyz", OPERATORS),
    post("/connect/coding-rules", ADMINS, {"seen": lambda _: stamp_of(*shipped_set("coding"))}),
    post(
        "/connect/documentation-hosts",
        ADMINS,
        {"seen": lambda _: stamp_of(*shipped_set("documentation")), "hosts": "docs.example.com"},
    ),
    # The installation's settings
    get("/settings/people", ADMINS),
    get("/settings/people/invite", ADMINS),
    post("/settings/people/invite", ADMINS, {"name": "ann", "role": "operator"}),
    get("/settings/people/$invited", ADMINS),
    get("/settings/people/$teammate", ADMINS),
    post("/settings/people/$teammate", ADMINS, {"role": "admin"}),
    post("/settings/people/$teammate/change", ADMINS, {"change": "reset"}),
    get("/settings/people/groups/new", ADMINS),
    post("/settings/people/groups/new", ADMINS, {"name": "Finance"}),
    get("/settings/people/groups/$group", ADMINS),
    post("/settings/people/groups/$group", ADMINS, {"name": "Finance"}),
    post("/settings/people/groups/$spare_group/delete", ADMINS),
    get("/settings/agents", ADMINS),
    get("/settings/agents/new", ADMINS),
    post("/settings/agents/new", ADMINS, AGENT),
    post("/settings/agents/preview", ADMINS, {"tools": "read_file"}, stores=False),
    get("/settings/agents/$agent", ADMINS),
    post("/settings/agents/$spare_agent", ADMINS, AGENT),
    post("/settings/agents/$spare_agent/remove", ADMINS),
    get("/settings/task-types", ADMINS),
    get("/settings/task-types/new", ADMINS),
    post("/settings/task-types/new", ADMINS, {"name": "counting", "acceptance": "true"}),
    get("/settings/task-types/$type", ADMINS),
    post("/settings/task-types/$type", ADMINS, {"name": "$type.name"}),
    get("/settings/connections", ADMINS),
    *(get(f"/settings/connections/new/{variety}", ADMINS) for variety in VARIETIES),
    post("/settings/connections/new/sqlite", ADMINS, DATABASE),
    get("/settings/connections/$connection", ADMINS),
    post("/settings/connections/$connection", ADMINS, DATABASE),
    post("/settings/connections/$connection/test", ADMINS, stores=False),
    post("/settings/connections/$connection/remove", ADMINS),
    get("/settings/connections/oauth", ADMINS),
    post("/settings/connections/oauth", ADMINS, {"server": planted("server-to-connect")}, stores=False),
    get("/settings/connections/oauth/issuer/callback?state=unknown", ADMINS),
    post("/settings/connections/oauth/$grant/disconnect", ADMINS),
    get("/settings/tools", OPERATORS),
    post("/settings/tools/overrides", ADMINS, {"tool": "ledger__*", "treatment": Override.Treatment.values[0]}),
    get("/settings/tools/undo?tool=ledger__pay", ADMINS),
    get("/settings/tools/undo?tool=$declared_tool", ADMINS),
    post(
        "/settings/tools/undo?tool=add_note&inverse=drop_note", ADMINS, {"form-TOTAL_FORMS": 0, "form-INITIAL_FORMS": 0}
    ),
    post("/settings/tools/undo/remove", ADMINS, {"tool": "$declared_tool", "stamp": "$declared.stamp"}),
    get("/settings/audit", ADMINS),
    post("/settings/audit/verify", ADMINS, stores=False),
    get("/settings/audit/export.csv", ADMINS),
]
