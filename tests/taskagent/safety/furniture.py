"""What admins and operators set up before any work is done. Every free text is planted."""

import json

import yaml
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from approvals.models import DeclaredInverse, Override, Rule, ToolAlias
from approvals.rules.editing import install_shipped_rules, save_rule
from approvals.rules.overrides import set_override
from taskagent.accounts.links import invite, issue_link, issue_setup_link
from taskagent.accounts.models import FailedSignIn, Group
from taskagent.accounts.passwords import change_password
from taskagent.accounts.people import deactivate, ensure_account, save_group, set_email
from taskagent.accounts.tokens import find_token, make_agent_token, make_personal_token
from taskagent.curation import memory_verbs, skill_verbs
from taskagent.curation.memory_files import import_memories
from taskagent.curation.runs import ReportedRun, add_run
from taskagent.examples.install import install_examples
from taskagent.notices.subscriptions import set_webhook, subscribe
from taskagent.tasks.models import Agent, Schedule, TaskType, Template
from taskagent.tasks.verbs.agents import save_agent
from taskagent.tasks.verbs.brief import redeem, save_template, upload
from taskagent.tasks.verbs.schedules import save_schedule
from taskagent.tasks.verbs.task_types import save_task_type
from taskagent.teams import library as teams
from taskagent.tools.connections.editing import save_connection
from taskagent.tools.models import Connection, OAuthGrant
from tests.taskagent.safety.planted import planted, planted_line
from tests.teamwork import team_source

PASSWORD = "a fictional passphrase"
TYPE = planted("type")
ATTACHMENT = f"{planted_line('attachment')}.txt"


def attached(by):
    """Long enough to be set aside as a variable when it is read."""
    return redeem([upload(SimpleUploadedFile(ATTACHMENT, (planted("upload") * 100).encode()), by)])


def people(site):
    """No admin has a password, so the setup link still works."""
    site.admin = ensure_account("ada", "admin")
    site.operator, site.teammate, site.leaver = (ensure_account(name, "operator") for name in ("otto", "tess", "lee"))
    change_password(site.operator, PASSWORD)
    for person in (site.admin, site.operator, site.teammate):
        set_email(person, person, f"{person}@example.com")
    site.invited, invitation = invite(site.admin, "ines", "ines@example.com", "operator")
    links = (invitation, issue_link(site.teammate), issue_setup_link())
    site.invitation, site.link, site.setup = (url.rpartition("/")[2] for url in links)
    site.group, site.spare_group = Group(), Group()
    save_group(site.admin, site.group, planted("group"), [site.admin, site.operator, site.teammate])
    save_group(site.admin, site.spare_group, "Spare", [])


def credentials(site):
    """Each role has a token and a session, even those that could never sign in."""
    persons = {"operator": site.operator, "teammate": site.teammate, "admin": site.admin, "deactivated": site.leaver}
    site.tokens = {role: make_personal_token(person, planted("token")) for role, person in persons.items()}
    site.tokens["agent"] = make_agent_token(site.operator, planted("token"), "robot", site.operator)
    site.tokens["other agent"] = make_agent_token(site.teammate, planted("token"), "rival", site.teammate)
    site.token = find_token(site.tokens["agent"])
    site.robot, site.sessions = site.token.account, {}
    for role, secret in site.tokens.items():
        client = Client()
        client.force_login(find_token(secret).account)
        site.sessions[role] = client.cookies[settings.SESSION_COOKIE_NAME].value
    deactivate(site.admin, site.leaver)


def mistyped(site):
    FailedSignIn.objects.create(name=planted("stranger"), address="127.0.0.1")


def connections(site):
    install_examples()
    site.connection = Connection.objects.get(name="shop")
    for tier, model in {"strong": site.model, "cheap": site.members_model}.items():
        options = {"model": planted("model"), "url": model.url}
        save_connection(Connection(kind="model", name=tier, options=options), by=site.admin)
    unused = {"server": planted("grant"), "host": planted("grant-host"), "connected_by": site.admin.name}
    site.grant = OAuthGrant.objects.create(**unused)
    site.hook = f"{site.receiver.url}/webhook"
    for channel in ("slack", "webhook"):
        set_webhook(site.admin, channel, f"{site.receiver.url}/{channel}")
    for person in (site.admin, site.operator):
        subscribe(person, by_email=True, least_risk="low", endings=True)


def rules(site):
    install_shipped_rules()
    rule = Rule(name=planted("rule"), tool="ledger__pay", why=planted("old-why"), approvers=site.group, risk="low")
    rule.condition = f"args.payee != {json.dumps(planted_line('condition'))}"
    rule.must_match = f"ledger__pay {json.dumps({'payee': planted('must-match')})}"
    rule.must_not_match = f"ledger__pay {json.dumps({'payee': planted_line('condition')})}"
    site.rule = save_rule(rule, site.admin, ahead_of=Rule.objects.first())
    site.rule.why = planted("why")
    save_rule(site.rule, site.admin)
    site.spare_rule = save_rule(Rule(name="Spare", tool=planted("rule-tool"), effect="deny"), site.admin)
    site.tool_alias = ToolAlias.objects.create(start="books__", other="ledger__")
    set_override(planted_line("override"), Override.Treatment.values[0], site.admin)
    site.declared_tool, args = planted_line("undone-tool"), {"memo": planted_line("inverse-argument")}
    inverse = {"inverse_tool": planted_line("inverse-tool"), "args": args, "leaves": planted_line("inverse-leaves")}
    site.declared = DeclaredInverse.objects.create(tool=site.declared_tool, **inverse)


def profiles(site):
    scopes = {name: ["*", planted_line(f"agent-{name}")] for name in ("tools", "connections", "paths")}
    site.agent, site.spare_agent = Agent(name=planted("agent"), prompt=planted("prompt"), **scopes), Agent(name="spare")
    for agent in (site.agent, site.spare_agent):
        save_agent(agent, site.admin)
    acceptance = f"result == {json.dumps(planted_line('acceptance'))}"
    site.type = TaskType(name=TYPE, description=planted("type-description"), acceptance=acceptance)
    save_task_type(site.type, site.admin)


def briefs(site):
    shared = {"constraints": [planted("constraint")], "task_type": TYPE, "agent": site.agent}
    shared["attachments"] = attached(site.operator)
    site.template, site.schedule = Template(requester=site.operator), Schedule(requester=site.operator)
    save_template(site.template, site.operator, planted("template"), goal=planted("template-goal"), **shared)
    save_schedule(site.schedule, site.operator, "0 9 * * mon", "UTC", goal=planted("schedule-goal"), **shared)


def knowledge(site):
    site.fact = memory_verbs.add("fact", planted("old-fact"), site.admin, pinned=True)
    memory_verbs.edit(site.fact, site.admin, text=planted("fact"))
    site.procedure = memory_verbs.add(
        "procedure", planted("procedure"), site.admin, task_type=TYPE, tool=planted("its-tool")
    )
    site.preference = memory_verbs.add("preference", planted("preference"), site.admin, owner_id=site.operator.pk)
    candidate = {"kind": "fact", "text": planted("candidate"), "status": "candidate", "cue": planted("cue")}
    import_memories(json.dumps(candidate).encode(), site.admin)
    site.candidate = type(site.fact).objects.get(status="candidate")


def skill_source(name, why="Look."):
    guard = {"that": "${{ true }}", "why": planted("guard")}
    step = {"id": "look", "tool": "list_files", "why": why, "args": {"prefix": planted("skill-argument")}}
    skill = {"name": name, "description": planted("skill"), "task_type": TYPE, "triggers": [f"Run {name}"]}
    skill["parameters"] = {"place": {"default": planted_line("parameter")}}
    return yaml.safe_dump(skill | {"guards": [guard], "steps": [step], "result": planted("skill-result")})


def crew_source(name, description="A crew."):
    reader = {"tools": ["read_file"], "goal": planted("member-goal"), "done": planted("done"), "talks_to": ["two"]}
    members = {
        "one": reader | {"role": f"one {planted('role')}", "prohibitions": [planted("prohibition")]},
        "two": {
            "paths": ["*", planted_line("member-path")],
            "output": {"type": "object", "description": planted("output")},
        },
        "three": {"needs": ["one", "two"], "for_each": [planted("element")]},
    }
    return team_source(members, name=name, parallel=1, description=description, example=planted("example"))


def libraries(site):
    site.skill = skill_verbs.add(skill_source("look-around"), site.admin).skill
    skill_verbs.edit(site.skill, skill_source("look-around", planted("skill-why")), site.admin)
    skill_verbs.rest_on(site.skill, [site.fact], site.admin)
    site.team, site.spare_team = (teams.add(crew_source(name), site.admin).team for name in ("crew", "spare"))
    teams.edit(site.team, crew_source("crew", planted("team")), site.admin)
    site.team.refresh_from_db()
    step = {"tool": planted("run-tool"), "args": {planted("run-key"): planted("run-value")}, "result": planted("ran")}
    run = {"goal": planted("run-goal"), "accepted": True, "steps": [step], "answer": planted("run-answer")}
    site.run = add_run(ReportedRun(**run, task_type=TYPE, constraints=[planted("run-constraint")]), site.admin)


PARTS = (people, credentials, mistyped, connections, rules, profiles, briefs, knowledge, libraries)
