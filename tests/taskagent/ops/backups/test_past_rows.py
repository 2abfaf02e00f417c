"""What an upgrade makes of rows that a past release stored and its dump lacks.

Migrating takes many seconds, so they share one upgrade: add a function that stores rows, and one that checks them.
"""

from datetime import date
from importlib import import_module
from pathlib import Path

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone, translation

from approvals.models import Action, Rule
from approvals.phrases import in_english
from memory.models import Skill
from taskagent.accounts.models import Account
from taskagent.insights.models import ANY, Mark, Tally
from taskagent.ops import database, prepare
from taskagent.ops.archive import reading
from taskagent.pages.descriptions import told
from taskagent.tasks.models import Agent, Schedule, Task
from taskagent.teams.models import Attempt, Claim
from taskagent.tools.models import Connection
from tests.driving import pending, start
from tests.skills import text as skill_text

DUMP = Path(__file__).parent / "dumps" / "3c87957.zip"
PROBATION = (
    "The skill pay is on probation, so each write asks: it has the support of 1 of the 3 accepted tasks that it needs."
)
DRIFT = "It was approved for 2 rows, and would now affect 9,000."
CAVEAT = "The trigger tidy may make other changes."
WRITE = "{id: kept, tool: write_file, why: 'WHY', args: {path: note.txt, content: '${{ who }}'}}"
COMPILERS_WORDS = "Write file, as accepted runs did."


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_usage_sentences_and_skills_are_brought_up_to_date(move_to, engine):
    move_to("upgraded", engine)
    with reading(DUMP) as archive:
        released = set(archive.manifest.migrations)
    upgrade(released, store_usage, store_sentences, store_skills, input_price="", output_price="")
    check_unpriced_work_is_marked_and_only_default_budgets_are_lowered()
    check_sentences_keep_their_english_and_their_translations()
    Connection.objects.all().delete()  # its model is there only for its price
    check_every_learned_skill_is_on_probation_whatever_its_support()


def test_work_at_a_price_of_nothing_stays_free(move_to):
    move_to("upgraded")
    graph = MigrationLoader(None).graph
    marking = [("tasks", "0020_unpriced_work"), ("insights", "0003_own_work")]
    remaining = {later for migration in marking for later in graph.backwards_plan(migration)}
    upgrade(database.shipped() - remaining, store_usage, input_price="0", output_price="0.00")
    assert [task.usage.cost_in_words for task in Task.objects.order_by("id")] == ["$2.00", "$0.00"]
    assert [(row.part, row.unpriced_tokens) for row in (Mark.objects.get(), Tally.objects.get())] == [("own", 0)] * 2


def test_finding_a_wording_never_changes_the_english():
    migration = import_module("taskagent.tasks.migrations.0013_wordings")
    assert [in_english(migration.wording_of(text)) for text in migration.MESSAGES] == migration.MESSAGES
    others = ["It only reads. Mostly.", " It only reads.", "The rows could not be counted. \n"]
    assert migration.wordings_for(others) is None


def upgrade(migrations, *stores, **prices):
    with database.all_or_nothing():
        database.rebuild(migrations)
        tables = database.models_at(migrations)
        tables["tools_connection"].objects.create(kind="model", name="strong", options={"model": "m", **prices})
        ann = tables["accounts_account"].objects.create(name="ann", role="operator")
        clerk = tables["tasks_agent"].objects.create(name="clerk")
        for store in stores:
            store(tables, ann, clerk)
        connection.check_constraints()  # as a commit would
        database.catch_up()


def store_usage(tables, ann, clerk):
    agents = {"generous": {"max_cost": 50}, "long": {"max_steps": 900}, "own": {"max_tokens": 70}}
    for name, budget in agents.items():
        tables["tasks_agent"].objects.create(name=name, **budget)
    brief = {"submitter": ann, "requester": ann, "agent": clerk, "model_calls": 1, "output_tokens": 10}
    team = tables["tasks_task"].objects.create(goal="Lead", input_tokens=500, cost=2, **brief)
    member = tables["tasks_task"].objects.create(goal="Help", input_tokens=100, parent=team, **brief)
    subtask = tables["teams_subtask"].objects.create(parent=team, contract={})
    counted = {"input_tokens": 100, "output_tokens": 10, "cost": "0.000000"}
    tables["teams_attempt"].objects.create(subtask=subtask, task=member, contract={}, counted=counted)
    work = {"measure": "work", "label": "clerk", "week": date(2031, 3, 3), "tokens": 110}
    tables["insights_mark"].objects.create(agent_id=clerk.pk, type_id=0, at=timezone.now(), **work)
    tables["insights_tally"].objects.create(agent_id=ANY, type_id=ANY, count=1, **work)


def check_unpriced_work_is_marked_and_only_default_budgets_are_lowered():
    assert [agent.max_tokens for agent in Agent.objects.all()] == [2_000_000, 5_000_000, 5_000_000, 70]
    tasks = [(task.usage.cost_in_words, task.max_tokens) for task in Task.objects.filter(model_calls=1).order_by("id")]
    assert tasks == [("At least $2.00", 5_000_000), ("No price", 5_000_000)]
    assert Attempt.objects.get().counted["unpriced_tokens"] == 110
    assert [(row.part, row.unpriced_tokens) for row in (Mark.objects.get(), Tally.objects.get())] == [("own", 110)] * 2


def store_sentences(tables, ann, clerk):
    brief = {"goal": "Tidy", "requester": ann, "agent": clerk}
    task = tables["tasks_task"].objects.create(submitter=ann, **brief)
    action = tables["approvals_action"].objects.create(tool="sql", comment="Nobody decided in time.", error="Not ours.")
    for number, fields in enumerate([{"why": PROBATION}, {"drift": DRIFT, "preview": {"uncounted": [CAVEAT]}}]):
        tables["approvals_revision"].objects.create(action=action, number=number, args={}, facts={}, **fields)
    tables["tasks_step"].objects.create(task=task, action=action, number=1, turn=1, wordings=[["Try again", {}]])
    tables["tasks_schedule"].objects.create(cron="0 9 * * *", remark="Paused, because ann was deactivated.", **brief)
    tables["teams_claim"].objects.create(task=task, why="It has only one source.")


def check_sentences_keep_their_english_and_their_translations():
    action, schedule, claim = Action.objects.get(), Schedule.objects.get(), Claim.objects.get()
    first, second = action.revisions.all()
    ours = [(text, action) for text in (first.why, second.drift, *second.preview["uncounted"], action.comment)]
    assert [text for text, _ in ours] == [PROBATION, DRIFT, CAVEAT, "Nobody decided in time."]
    ours += [("Try again", action), (schedule.remark, schedule), (claim.why, claim)]
    assert [told(*one) for one in ours] == [text for text, _ in ours]
    with translation.override("zh-hans"):
        assert [one for one in ours if told(*one).isascii()] == []
        assert (
            told(first.why, action)
            == "技能 pay 处于试用期，每次写入都需审批：它需要 3 个已采纳任务的支持，目前有 1 个。"
        )
        assert told(second.drift, action) == "批准时为 2 行，现在会影响 9,000 行。"
        assert told(action.error, action) == "Not ours."


def store_skill(tables, verb, why, **fields):
    skill = tables["memory_skill"].objects.create(name=verb.lower(), **fields)
    source = skill_text(WRITE.replace("WHY", why), verb=verb)
    skill.current = tables["memory_skillversion"].objects.create(skill=skill, number=1, source=source)
    skill.save()


def store_skills(tables, ann, clerk):
    proven = {"writes": ["write_file"], "support": 9, "own_support": 20}
    store_skill(tables, "Compiled", COMPILERS_WORDS, origin="compiled", key="compiled", **proven)
    store_skill(tables, "Drafted", "To keep it.", origin="drafted", key="drafted", **proven)
    store_skill(tables, "Imported", COMPILERS_WORDS, origin="written", is_edited=True)
    store_skill(tables, "Written", "To keep it.", origin="written", is_edited=True)
    brief = {"submitter": ann, "requester": ann, "agent": clerk}
    for goal, probation in {
        "aided": "A model chose this skill for the goal and filled in its parameters, so each write asks.",
        "new": "The skill compiled is on probation, so each write asks: it has the support of 1 of the 3 accepted",
    }.items():
        tables["tasks_task"].objects.create(goal=goal, probation=probation, **brief)


def check_every_learned_skill_is_on_probation_whatever_its_support():
    with database.all_or_nothing():
        prepare.upgrade()
    is_aided = dict(Task.objects.values_list("goal", "is_skill_aided"))
    assert (is_aided["aided"], is_aided["new"]) == (True, False)
    Rule.objects.create(name="Anything goes", effect="allow")
    ann = Account.objects.get()
    for skill in Skill.objects.exclude(name="written"):
        [step] = pending(start(ann, f"{skill.name} bob"))
        assert (skill.origin, skill.status, skill.trust_so_far.task_ids) == (skill.name, "probation", [])
        assert f"The learned skill {skill} is on probation" in step.action.revision.why
    assert start(ann, "Written bob").status == "succeeded"
