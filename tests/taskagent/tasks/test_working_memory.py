import json

import pytest
from django.utils import timezone

from taskagent.tasks.engine.task_jobs import PURGE_VARIABLES
from taskagent.tasks.models import Note
from taskagent.tasks.verbs.purge import purge_variables
from taskagent.tasks.verbs.review import review
from taskagent.tasks.working_memory.notes import note_of
from taskagent.tools.folder import Folder, store_blob
from tests.driving import approve, kinds, pay, pending, reject, run, start
from tests.scripted import Fault

CHAPTER = ("read_chapter", {"chapter": 1})
SALES = "region,total\n" + "".join(f"region {number},{number}\n" for number in range(342))


def long_run(model, moves, digest):
    """Plays the moves to the agent, and `digest` to each request for a digest."""
    moves = iter(moves)
    model.play(*[lambda request: next(moves, "Done.") if request.get("tools") else digest] * 200)


def lookups(count):
    return [[("find_invoice", {"number": f"F-{number}"})] for number in range(count)]


def last_result(task):
    return task.steps.last().action.result


def test_the_plan_and_the_note_are_before_the_agent_and_outlive_the_task_in_the_journal(model, operator):
    plan = [{"step": "Find it", "status": "done"}, {"step": "Pay it"}]
    model.play(
        [
            ("update_note", {"plan": plan}),
            ("update_note", {"task": "Invoices", "goal": "All paid", "percent_done": 40}),
        ],
        [("update_note", {"next_step": "Ask Acme"})],
        [("update_note", {"percent_done": 140}), ("update_note", {})],
    )
    task = start(operator)
    for told in ('"Pay it","status":"todo"', '"goal":"All paid"', '"next_step":"Ask Acme"', "must be at most 100"):
        assert told in model.prompts[-1]
    assert (last_result(task)["percent_done"], note_of(task).title, Note.objects.count()) == (40, "Invoices", 0)


def test_a_large_result_is_one_line_that_can_be_paged_and_searched(model, operator):
    model.play([CHAPTER], [("read_variable", {"name": "read_chapter_1", "search": "RULE 59", "offset": 1, "limit": 2})])
    task = start(operator)
    assert "600 lines" in model.prompts[1]
    assert "rule 300" not in model.prompts[1]
    lines = [f"Chapter 1, rule {rule}: keep every receipt." for rule in (590, 591)]
    assert last_result(task) == {"total": 11, "next_offset": 3, "entries": lines}


@pytest.mark.parametrize("as_written", [dict, json.dumps])
def test_the_gate_sees_what_a_reference_resolves_to_and_the_prompt_keeps_the_reference(model, operator, as_written):
    query = ("query_table", {"files": ["sales.csv"], "query": "SELECT * FROM sales"})
    model.play([query], [pay("ann", as_written({"$var": "query_table_1", "select": "sum(rows[].total)"}))])
    task = start(operator, attachments={"sales.csv": store_blob(SALES.encode())})
    [step] = pending(task)
    assert "342 rows, in query_table_1" in model.prompts[1]
    assert step.action.revision.args["amount"] == sum(range(342))
    reject(step, operator)
    run(task)
    assert "sum(rows[].total)" in model.prompts[-1]


def test_a_reference_moves_a_large_value_past_the_model(model, operator):
    model.play([CHAPTER], [("write_file", {"path": "copy.txt", "content": {"$var": "read_chapter_1"}})])
    assert b"rule 600" in Folder(start(operator).pk).read("copy.txt")
    assert "rule 600" not in model.prompts[-1]


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ({"$var": "nothing"}, "no variable named nothing"),
        ({"$var": "read_chapter_1", "select": "a["}, "JMESPath"),
        ({"$var": "read_chapter_1", "select": "[@,@]|" * 40 + "@"}, "was stopped, as it"),
    ],
)
def test_a_bad_reference_goes_back_to_the_model(model, operator, reference, cause):
    model.play([CHAPTER], [pay(reference)])
    assert start(operator).status == "succeeded"
    assert cause in model.prompts[-1]


def test_older_steps_fold_into_the_cheap_models_digest(model, operator, context):
    context(16_000)
    digest = {"verified": ["Acme is owed 120."], "hypotheses": ["It is all one order."], "needed": []}
    long_run(model, [[pay("eve")], *lookups(30)], f"```json\n{json.dumps(digest)}\n```")
    task = start(operator, constraints=["Never pay twice"])
    reject(pending(task)[0], operator, "Eve was paid in cash")
    assert kinds(run(task)).count("folded") == 1
    for told in ("Acme is owed 120.", "It is all one order.", "Eve was paid in cash", "F-29"):
        assert told in model.prompts[-1]
    assert '"F-3"' not in model.prompts[-1]
    assert all("Never pay twice" in prompt for prompt in model.prompts)


@pytest.mark.parametrize("answer", ["ok", '{"verified": "all"}', Fault(500)])
def test_an_unusable_digest_gives_way_to_a_model_free_one(model, operator, answer, context):
    context(16_000)
    long_run(model, lookups(27), answer)
    assert "with no model" in start(operator).events.get(kind="folded").summary
    assert "Step 20, ledger__find_invoice" in model.prompts[-1]


def test_large_steps_fold_sooner_and_the_prompt_only_grows_at_its_end_between_folds(model, operator):
    pages = [[("read_variable", {"name": "read_chapter_1", "offset": offset})] for offset in range(12)]
    long_run(model, [[CHAPTER], *pages], "ok")
    assert "folded" in kinds(start(operator))
    assert max(map(len, model.prompts)) < 44_000
    before, after = (request["messages"] for request in model.requests[1:3])
    assert after[: len(before)] == before


@pytest.mark.parametrize("is_learned_from", [False, True])
def test_variables_are_purged_after_a_week_once_learning_has_read_them(model, operator, is_learned_from):
    model.play([CHAPTER])
    task = review(start(operator), operator, accepted=True)
    if is_learned_from:
        run(task)
    assert (PURGE_VARIABLES.due_at(task.pk) - task.ended_at).days == 7
    PURGE_VARIABLES.pending().update(due_at=timezone.now())
    purge_variables(task.pk)
    assert task.variables.exists() != is_learned_from


def test_effects_and_decisions_outlast_any_number_of_model_free_folds(model, operator, context):
    context(16_000)
    long_run(model, [[pay("alice"), pay("mallory")], *lookups(48)], "ok")
    task = start(operator)
    alice, mallory = pending(task)
    approve(alice, operator)
    reject(mallory, operator, "never this one")
    assert kinds(run(task)).count("folded") == 2
    assert "alice" in model.prompts[-1]
    assert "mallory" in model.prompts[-1]


def test_no_result_of_a_wide_reply_is_cut_without_a_variable(model, operator):
    files = {f"{number}.txt": store_blob(f"{'x' * 5000} end of {number}".encode()) for number in range(6)}
    model.play([("read_file", {"path": name}) for name in files])
    task = start(operator, attachments=files)
    assert ("end of 3" in model.prompts[-1], task.variables.count()) == (True, 2)
