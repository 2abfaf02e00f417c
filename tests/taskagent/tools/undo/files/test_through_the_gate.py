import pytest
from django.urls import reverse

from approvals.errors import Conflict
from approvals.models import Rule
from taskagent.tasks.engine.undo.records import items_of
from taskagent.tasks.verbs.undo import undo
from taskagent.tools.folder import Folder
from tests.driving import approve, kinds, pending, run, start

pytestmark = pytest.mark.usefixtures("rules")


def approved(step, by, **edits):
    approve(step, by, **edits)
    return run(step.task).step(step.pk)


def test_a_command_is_undone_around_a_conflict_which_is_then_picked(shell_connection, shared, model, operator):
    model.play([("shell", {"command": "rm -r workspace/docs; echo ours > workspace/a.txt"})], "Done.")
    (step,) = pending(start(operator))
    assert step.action.revision.facts["undo"] == "wholly"
    step = approved(step, operator)
    (shared / "a.txt").write_text("theirs\n")
    first = approved(undo(step, operator), operator)
    assert (first.action.result["restored"], first.action.result["conflict"]) == (4, 1)
    assert ((shared / "a.txt").read_text(), (shared / "docs/deep/d.txt").exists()) == ("theirs\n", True)
    second = undo(step.task.step(step.pk), operator)
    second = approved(second, operator, overwrite=[item.id for item in items_of(second)])
    assert (shared / "a.txt").read_text() == "a.txt as it was\n"
    approved(undo(second, operator), operator)
    assert (shared / "a.txt").read_text() == "theirs\n"
    assert "warning" not in kinds(step.task)


def test_a_tasks_own_file_comes_back_after_the_task_has_ended(model, operator):
    model.play(*([("write_file", {"path": "a.md", "content": text})] for text in ("one", "two")), "Done.")
    step = approved(pending(start(operator))[0], operator)
    approved(undo(step, operator), operator)
    assert Folder(step.task_id).read("a.md") == b"one"
    approved(undo(step.task.steps.with_actions().get(number=1), operator), operator)
    assert Folder(step.task_id).names() == []


def test_a_rule_that_protects_a_file_holds_for_an_undo(shared, model, operator):
    model.play([("write_file", {"path": "workspace/new.txt", "content": "ours"})], "Done.")
    step = approved(pending(start(operator))[0], operator)
    condition = '"delete" in facts.kinds && "workspace/new.txt" in facts.targets'
    Rule.objects.create(name="Keep it", condition=condition, effect="deny", position=0)
    with pytest.raises(Conflict, match="Keep it"):
        undo(step, operator)


def test_a_stopped_command_is_undone_from_a_card_with_odd_names(shell_connection, shared, model, operator, client):
    command = r"""rm workspace/a.txt; for name in $'\xff' '<i>'; do echo x > "workspace/$name"; done; yes"""
    model.play([("shell", {"command": command})], "Done.")
    step = approved(pending(start(operator))[0], operator)
    approved(pending(step.task)[0], operator, answer="It happened")
    step = undo(step.task.step(step.pk), operator)
    client.force_login(operator)
    card = client.get(reverse("card", args=[step.action_id])).text
    assert all(words in card for words in ("workspace/&lt;i&gt;", "did not name it", "+a.txt as it was"))
    assert approved(step, operator).action.result["restored"] == 3
    assert (shared / "a.txt").read_text() == "a.txt as it was\n"


def test_a_commits_undo_names_what_it_cannot_restore(project, git, model, operator, client):
    paths = ("README.md", "teapot/orders.py", "teapot/brewing.py")
    firsts = [(project / path).read_text().splitlines()[0] for path in paths]
    edits = [{"path": path, "line": 1, "old": old, "new": "# Kettle"} for path, old in zip(paths, firsts, strict=True)]
    model.play([("commit_edits", {"repository": "workspace/project", "message": "Tidy up", "edits": edits})], "Done.")
    step = approved(pending(start(operator))[0], operator)
    (project / "teapot/brewing.py").write_text("# Theirs\n")
    git("commit", "-qam", "Theirs")
    (project / "README.md").write_text("Not committed\n")
    step = undo(step, operator)
    client.force_login(operator)
    card = client.get(reverse("card", args=[step.action_id])).text
    assert all(words in card for words in ("No history is rewritten", "A later commit has", "Commit them first."))
    approved(step, operator)
    assert "What could not be restored" in client.get(reverse("card", args=[step.action_id])).text
