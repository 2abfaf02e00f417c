"""Tasks in every state. Whatever a person, a model, a tool or an outside agent says in them is planted."""

import json
import sqlite3
from contextlib import closing

from django.conf import settings

from approvals.analysis import Call
from approvals.inverse import Inverse, UndoOffer
from approvals.models import Revision
from memory.models import Skill, SkillUse
from taskagent.examples.install import SHOP
from taskagent.insights.counting import count_all
from taskagent.notices.models import Notice
from taskagent.notices.notify import notify
from taskagent.notices.outbox import deliver
from taskagent.tasks.engine import loop
from taskagent.tasks.engine.inquiries.answering import answer_inquiry
from taskagent.tasks.engine.outcomes import Answered
from taskagent.tasks.engine.task_jobs import NOTIFY
from taskagent.tasks.engine.undo.changes import Changes
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.models import Allowance, Note, Schedule, Task, Variable
from taskagent.tasks.verbs import outside, steer
from taskagent.tasks.verbs.ask_agent import ask_agent
from taskagent.tasks.verbs.decide import decide
from taskagent.tasks.verbs.redo import redo
from taskagent.tasks.verbs.reject_many import reject_many, reject_some
from taskagent.tasks.verbs.review import dispute, review
from taskagent.tasks.verbs.sessions import open_session
from taskagent.tasks.verbs.submit import submit
from taskagent.tasks.verbs.undo import undo
from taskagent.teams.models import Claim, TeamRun
from taskagent.tools.connections.editing import save_connection
from taskagent.tools.connections.mailbox import list_messages
from taskagent.tools.folder import store_blob
from taskagent.tools.models import Connection
from tests.driving import approve, pending, reject, run
from tests.images import square
from tests.scripted import Fault
from tests.taskagent.safety.furniture import ATTACHMENT, TYPE, attached
from tests.taskagent.safety.planted import planted, planted_line
from tests.teamwork import Cast, result, run_team

FILE = f"{planted_line('file')}.md"
TOOL = planted("tool")
MARKDOWN = f"# Report\n\n{planted('result')}\n\n[Here](javascript:void(0)) ![{planted_line('alt')}](chart.png)"
TABLE = [{planted("column"): planted("cell"), "signs": sign + "1+1"} for sign in ("+", "-", "@", "\t=", "\r=", " =")]
EMAIL = {
    "to": ["sales@example.com"],
    "subject": planted_line("subject"),
    "body": planted("body"),
    "attachments": [FILE, "table.csv", "chart.png"],
}
NOTE = {name: planted("note-" + name.replace("_", "-")) for name in ("task", "goal", "last_action", "next_step")}
CHART = {"title": planted_line("chart"), "labels": [planted_line("bar")], "series": [{"name": "a", "values": [1]}]}
MAKING = [
    ("update_note", {"plan": [{"step": planted("plan")}]}),
    ("write_file", {"path": FILE, "content": MARKDOWN}),
    ("chart", CHART),
    *(("export_table", {"path": name, "rows": TABLE}) for name in ("table.csv", "table.xlsx")),
    ("update_note", NOTE | {"blockers": [planted("blocker")], "resources": [planted("resource")]}),
]


def start(site, *replies):
    """The agent's task, for the operator."""
    site.model.play(*replies)
    brief = {
        "constraints": [planted("constraint")],
        "task_type": TYPE,
        "agent": site.agent,
        "attachments": attached(site.operator),
    }
    return run(submit(site.robot, planted("goal"), requester=site.operator, **brief))


def approve_all(site, task):
    while steps := pending(task):
        answer = planted("answer") if steps[0].action.tool == "ask_person" else ""
        approve(steps[0], site.operator, planted("approval"), answer)
        run(task)
    return task


def finished(site):
    reading = [planted("thought"), ("read_file", {"path": ATTACHMENT}), ("read_file", {"path": planted_line("lost")})]
    asking = [("ask_person", {"question": planted("question")})]
    site.done = approve_all(site, start(site, reading, MAKING, asking, [("send_email", EMAIL)], MARKDOWN))
    site.step = site.done.steps.get(action__tool="write_file")
    site.pinned = site.done.steps.get(action__tool="send_email").action.revision
    site.file, site.attachment, site.message = FILE, ATTACHMENT, list_messages()[0].id
    dispute(site.done, site.fact, site.teammate, planted("dispute"))
    overwriting = [("write_file", {"path": "workspace/changed.md", "content": "Changed"})]
    site.changed = approve_all(site, start(site, overwriting, "Done."))
    site.change, site.changes = site.changed.steps.get(), Changes(site.changed).stamp
    site.failed = start(site, Fault(400, message=planted("provider")))
    run(submit(site.operator, "Run look-around"))


def corrected(site):
    """An edit, a rejection and a refused result, which are all learned from."""
    payments = [[("pay", {"payee": planted(payee), "amount": 5})] for payee in ("payee", "other-payee")]
    task = start(site, *payments, planted("result"))
    approve(pending(task)[0], site.operator, planted("edit-comment"), memo=planted("edit"))
    site.rejected = pending(run(task))[0]
    reject(site.rejected, site.operator, planted("rejection"))
    run(review(run(task), site.operator, accepted=False, comment=planted("review")))
    mistaken = start(site, [("list_files", {})]).steps.get()
    redo(mistaken, site.operator, args={"prefix": planted("correction")}, comment=planted("redo"))


def undone(site):
    """An undo waits, with a row to restore and a conflict to pick."""
    with closing(sqlite3.connect(settings.WORKSPACE / SHOP, isolation_level=None)) as shop:
        shop.execute("UPDATE categories SET name = ? WHERE id < 3", [planted("kept-cell")])
        renaming = ("sql", {"query": "UPDATE categories SET name = 'Goods' WHERE id < 3"})
        step = approve_all(site, start(site, [renaming], "Done.")).steps.get()
        shop.execute("UPDATE categories SET name = ? WHERE id = 1", [planted("later-cell")])
    undo(step, site.operator, reason=planted("undo-reason"))


def waiting(site):
    mail_server = Connection(kind="smtp", name="smtp", options=site.mailroom.options | {"from": "agents@example.com"})
    save_connection(mail_server, by=site.admin)
    option = {name: planted(f"option-{name}") for name in ("label", "pros", "cons")}
    calls = [
        ("send_email", EMAIL),
        ("chart", CHART | {"path": "workspace/chart.png"}),
        ("pay", {"payee": planted("third-payee"), "amount": 7}),  # after the calls that would be queued behind it
        ("ask_person", {"question": planted("question"), "options": [option]}),
    ]
    query = "UPDATE orders SET status = '{}'".format(planted("query").replace("'", "''"))
    site.waiting = start(
        site, [("read_file", {"path": ATTACHMENT}), *MAKING], [planted("reason"), *calls, ("sql", {"query": query})]
    )
    site.pending, site.variable = pending(site.waiting)[2], site.waiting.variables.first().name
    site.model.play(planted("explanation"), Fault(400, message=planted("provider")))
    for text in (planted("inquiry"), "And why?"):
        ask_agent(site.pending, site.operator, text)
        answer_inquiry(site.waiting.pk)
    site.picture = site.waiting.steps.open().get(action__tool="chart").action.revision
    site.illustrated = site.picture.action.step
    site.illustrated.images = [{"name": ATTACHMENT, "sha256": store_blob(square("red"))}]
    site.illustrated.save(update_fields=["images"])
    site.paused = submit(site.robot, planted("goal"), requester=site.operator)
    steer.instruct(site.paused, site.operator, planted("instruction"))
    steer.pause(site.paused, site.operator)


def from_outside(site):
    site.session = open_session(site.robot, planted("session"), planted("outside-goal"), requester=site.operator)
    field = {"type": "string", "title": planted("title"), "description": planted("hint"), "enum": [planted("value")]}

    def present(key, tool=TOOL, args=None, **options):
        args = args or {planted("name"): planted("value"), "key": key}
        call = Call(tool, args, planted("description"), {"title": planted("annotation")}, cwd=f"/{planted('cwd')}")
        schema = {"type": "object", "properties": {planted("name"): field}}
        options = {"task_id": site.session.pk, "schema": schema} | options
        return outside.present_call(site.robot, planted("key") + key, call, reason=planted("reason"), **options)

    inverse = Inverse(planted("undo-tool"), {"memo": planted("undo-argument")}, planted("undo-leaves"), is_agents=True)
    site.presented = present("presented", undo=UndoOffer(declared=inverse))
    site.approved, site.claimed, broken = (approve(present(key), site.operator) for key in ("one", "two", "three"))
    for step in (site.claimed, broken):
        outside.claim(step, site.robot, planted("claimant"))
    outside.report(broken, site.robot, Answered(None, planted("error")))
    learn(broken.task_id)
    outside.report(
        outside.claim(approve(present("four"), site.operator), site.robot), site.robot, Answered(planted("outcome"))
    )
    decide(present("allowed"), site.operator, approve=True, revision=1, allow_varying=[planted("name")])
    site.allowance = Allowance.objects.latest("pk")
    outside.present_call(site.robot, planted("key"), Call("Read", {"file_path": "a"}), task_id=site.session.pk)
    outside.present_call(
        site.robot, planted("alias"), Call("Read", {"file_path": "a"}), task_id=site.session.pk, resumes=True
    )
    outside.add_note(site.session, site.robot, planted("line"))
    present("command", "shell", {"command": f"rm -r / {planted('command')}"})
    present("drop", "sql", {"query": f'DROP TABLE "{planted_line("target").replace(chr(34), "")}"'})
    present("edit", "Edit", {"file_path": planted("path"), "old_string": "a", "new_string": planted("diff")})
    outside.present_call(
        site.robot, "concerning", Call(TOOL, {planted("blank"): "[your name]"}), task_id=site.session.pk
    )
    present("observed", task_id=None, is_observed=True)
    for name in "abcde":  # enough for a rule to be suggested
        approve(present(name, planted_line("usual"), {"to": planted("usual")}, task_id=None), site.operator)


def as_a_team(site):
    """One run has merged its claims, one has a member that failed, and one a member that is still queued."""
    (settings.WORKSPACE / "source.txt").write_text(planted("source"))
    claim = {name: planted(f"claim-{name}") for name in ("subject", "value", "statement")}
    claims = [
        one | {"source": "workspace/source.txt"} for one in (claim, {"subject": planted("bare-claim"), "value": 1})
    ]
    calls = [
        ("read_file", {"path": "workspace/source.txt"}),
        ("send_message", {"recipient": "two", "type": "notice", "body": planted("message")}),
    ]
    found = result(planted("conclusion"), [1], claims, planted("evidence"))
    cast = Cast(site.members_model)
    cast.play(one=[calls, found], two=[result({planted("found"): 1})])
    run_team(submit(site.operator, planted("team-goal"), team=site.team))
    cast.play(two=[json.dumps({planted("refused"): 1}), Fault(400, message=planted("member-error"))] * 2)
    site.teamwork = run_team(submit(site.robot, planted("team-goal"), requester=site.operator, team=site.team))
    site.begun = submit(site.robot, planted("team-goal"), requester=site.operator, team=site.team)
    loop.work(site.begun.pk)
    site.broken, site.queued = site.teamwork.subtasks.get(state="failed"), site.begun.subtasks.get(state="queued")


def told(site):
    site.rejection = reject_many([0], site.operator)
    reject_some(site.rejection.pk)
    for state in NOTIFY.pending():
        notify(state.task_id)
        Notice.objects.update(tried_at=None)  # so that each task has a notice of its own, with its goal as the subject
        for notice in Notice.objects.exclude(send_at=None):
            deliver(notice.pk)
    count_all()


def quoted(site):
    """These are the product's own sentences, which can quote anyone. Each would take a long story to bring about."""
    digest = {part: [planted("digest")] for part in ("verified", "hypotheses", "needed", "decided", "done", "listed")}
    Note.objects.filter(task=site.waiting).update(digest=digest)
    destination = {"kind": "smtp", "name": "mail", "address": planted("destination"), "digest": ""}
    Revision.objects.filter(pk=site.picture.pk).update(drift=planted("drift"), destination=destination)
    Variable.objects.update(shape=planted("shape"))
    Schedule.objects.update(remark=planted("remark"))
    Notice.objects.update(error=planted("notice-error"))
    Claim.objects.update(why=planted("claim-why"))
    TeamRun.objects.update(objections=[planted("plan-objection")])
    Task.objects.filter(driver="skill").update(skill_advice=planted("advice"))
    SkillUse.objects.update(why=planted("use"))
    states = {
        "state_reason": planted("withdrawn"),
        "withdrawn_because": planted("withdrawn"),
        "writes": [planted("writes")],
    }
    Skill.objects.filter(name="clean-up-temporary-tables").update(**states)


PARTS = (finished, corrected, undone, waiting, from_outside, as_a_team, told, quoted)
