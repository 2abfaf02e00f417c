import pytest
from django.core.exceptions import PermissionDenied

from memory.models import Memory
from taskagent.accounts.tokens import issue_token
from taskagent.tasks.learning.consolidate import consolidate, consolidate_all, due_types
from tests.driving import approve, pay, pending, run, start


def paid(model, by, proposed, **edits):
    model.play([("pay", pay("ann")[1] | {"currency": proposed})])
    task = start(by, task_type="invoice")
    approve(pending(task)[0], by, **edits)
    return run(task)


def test_the_tenth_task_of_a_type_promotes_what_held(model, operator):
    task = paid(model, operator, "EUR", currency="CHF")
    for _ in range(9):
        consolidate(task.type_id)
        assert Memory.objects.get().status == "candidate"
        paid(model, operator, "CHF")
    consolidate(due_types().get().pk)
    assert (Memory.objects.get().status, due_types().exists()) == ("active", False)


def test_an_admin_has_pending_learning_done_and_noise_retired(model, client, operator, admin):
    paid(model, operator, "EUR", currency="CHF")
    model.play([pay("bob")])
    approve(pending(start(operator, task_type="invoice"))[0], operator)
    with pytest.raises(PermissionDenied):
        consolidate_all(operator)
    answer = client.post("/api/v1/learn", headers={"Authorization": f"Bearer {issue_token(admin)}"})
    assert answer.json() == {"summary": "Memory is consolidated: 0 promoted, 0 merged and 1 retired."}
    assert "Nothing" in consolidate_all(admin)
