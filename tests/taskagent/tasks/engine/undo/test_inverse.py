"""Undoing a call of an MCP server by the inverse that an admin declared. The server is a real process."""

import json

import pytest

from approvals.errors import Conflict
from approvals.models import AuditEntry, DeclaredInverse, Rule
from approvals.rules.overrides import remove_override, set_override
from approvals.scrutiny import Scrutiny
from taskagent.tasks.engine import outcomes, questions
from taskagent.tasks.engine.execute import start as start_step
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.settle import settle, settle_late
from taskagent.tasks.engine.undo.inverse_record import with_record
from taskagent.tasks.engine.undo.state import why_not_undoable
from taskagent.tasks.models import Agent, Event, KeptData, Step
from taskagent.tasks.verbs.undo import undo, undo_in_order
from taskagent.tools.connections.editing import save_connection
from taskagent.tools.models import Connection
from tests.driving import approve, pay, pending, run, start
from tests.invented_credentials import token

PAY, CLOSE = "ledger__pay", "ledger__close_invoice"
RECEIPT = {"number": "${{ result.receipt }}"}


def declare(tool=PAY, inverse=CLOSE, args=RECEIPT, **more):
    DeclaredInverse.objects.update_or_create(tool=tool, defaults={"inverse_tool": inverse, "args": args, **more})


def fresh(step):
    return Step.objects.with_actions().get(pk=step.pk)


def found_to_have_happened(step, by):
    approve(step, by)
    with changing(step.task_id) as task:
        start_step(task, step := task.step(step.pk))
        settle(task, step, outcomes.Lost("It timed out."))
    approve(pending(step.task)[0], by, answer=questions.HAPPENED)
    return fresh(step)


@pytest.fixture(autouse=True)
def _payments_are_only_booked(admin):
    set_override(PAY, "write", admin)


@pytest.fixture
def asked(model, operator):
    def ask(*calls, goal="Pay Acme Paper"):
        model.play(list(calls or [pay("Acme Paper")]))
        return pending(start(operator, goal))[0]

    return ask


@pytest.fixture
def made(operator):
    def make(step):
        approve(fresh(step), operator)
        run(step.task)
        return fresh(step)

    return make


def test_it_is_undone_as_its_card_promised_by_a_tool_that_the_agent_lacks(asked, made, operator, ledger, model):
    Agent.objects.filter(pk=Agent.default().pk).update(tools=[PAY])
    Rule.objects.create(name="Closing passes", tool=CLOSE, effect="allow", position=0)
    Rule.objects.create(name="Payments", tool=PAY, effect="ask", risk="high", position=0)
    declare(leaves="The bank keeps its fee.")
    paid = made(asked())
    assert (paid.action.revision.facts["undo"], paid.task.has_ended) == ("partly", True)
    assert paid.action.revision.undoability.gaps == ("Its inverse does not reverse this: “The bank keeps its fee.”",)
    declare(args={"number": "another"})
    requests, closing = len(model.requests), undo(paid, operator)
    revision = closing.action.revision
    assert (closing.action.tool, closing.action.status, revision.risk) == (CLOSE, "pending", "high")
    assert made(closing).task.status == "succeeded"
    assert (ledger.calls("close_invoice"), len(model.requests)) == ([{"number": "P-1001"}], requests)
    assert "already been undone" in why_not_undoable(fresh(paid))
    assert b"P-1001" not in bytes(KeptData.objects.get().sealed)


def test_an_undo_has_the_first_calls_sources_and_can_be_undone(asked, made, operator, ledger):
    declare(CLOSE, PAY, {"payee": "${{ args.number }}", "amount": 5, "memo": "${{ result.number }}"})
    declare()
    closed = made(asked((CLOSE, {"number": "INV-77"}), goal="Close INV-77"))
    paying = undo(closed, operator)
    found = Scrutiny.of(paying.action.revision)
    sources = {one.path: (one.origin, one.task, one.step) for one in found.sources}
    assert sources["payee"] == ("goal", closed.task_id, None)
    assert (sources["memo"], sources["amount"][0], found.concerns) == (("field", closed.task_id, 1), "person", [])
    again = made(undo(made(paying), operator))
    assert ledger.calls("close_invoice") == [{"number": "INV-77"}, {"number": "P-1001"}]
    assert f"reversed by action {again.action_id}" in why_not_undoable(fresh(closed))
    assert why_not_undoable(again) == ""


@pytest.mark.parametrize(
    ("inverse", "args", "why"),
    [
        (CLOSE, {"number": "${{ args.memo }}"}, "has no argument memo"),
        ("ledger__refund", {}, "ledger__refund, is not available"),
    ],
)
def test_the_card_says_beforehand_what_is_known_to_be_missing(asked, inverse, args, why):
    declare(inverse=inverse, args=args)
    revision = asked().action.revision
    assert (revision.facts["undo"], revision.inverse) == ("not", None)
    assert why in revision.undoability.gaps[0]


def test_a_send_is_never_undoable(asked, admin):
    declare()
    remove_override(PAY, admin)
    revision = asked().action.revision
    assert (revision.facts["undo"], revision.inverse) == ("not", None)


@pytest.mark.parametrize(
    ("number", "why"), [("${{ result.id }}", "Its result has no id"), ("${{ [result.payee, 1] }}", "do not fit")]
)
def test_the_timeline_says_when_the_result_gives_no_inverse(asked, made, operator, number, why):
    declare(args={"number": number})
    paid = made(asked())
    assert why in paid.events.get(kind="warning").summary
    with pytest.raises(Conflict, match=why):
        undo(paid, operator)


def test_a_result_that_was_set_aside_is_undone_after_its_variable_has_gone(asked, made, operator, admin):
    set_override("ledger__read_chapter", "write", admin)
    declare("ledger__read_chapter", args={"number": "${{ result.endsWith('receipt.') ? 'whole' : 'cut' }}"})
    step = made(asked(("read_chapter", {"chapter": 1})))
    assert step.task.variables.all().delete()[0] == 1
    assert undo(step, operator).action.revision.args == {"number": "whole"}


def test_a_credential_is_passed_on_whole_and_never_shown(asked, made, operator, ledger):
    secret = token()
    declare(args={"number": "${{ result.payee }}"})
    closing = made(undo(made(asked(pay(secret))), operator))
    assert ledger.calls("close_invoice") == [{"number": secret}]
    stored = [Event.objects.values(), AuditEntry.objects.values(), closing.action.revisions.values()]
    assert secret not in repr([list(rows) for rows in stored])
    declare(args={"number": "${{ string(size(result.payee)) }}"})
    assert "credential" in why_not_undoable(made(asked(pay(secret, 7))))


def test_a_call_whose_declaration_changes_while_it_waits_is_shown_again(asked, made, operator, ledger):
    declare()
    step = asked()
    approve(step, operator)
    declare(args={"number": "${{ args.payee }}"})
    run(step.task)
    assert (fresh(step).action.status, ledger.calls("pay")) == ("pending", [])
    assert undo(made(step), operator).action.revision.args == {"number": "Acme Paper"}


def test_a_call_whose_answer_was_lost_is_undone_if_its_arguments_suffice(asked, operator):
    declare(args={"number": "${{ args.payee }}"})
    assert why_not_undoable(found_to_have_happened(asked(), operator)) == ""


def test_a_late_answer_gives_the_inverse_that_a_person_could_not(asked, operator):
    declare()
    step = found_to_have_happened(asked(), operator)
    assert why_not_undoable(step).startswith("Its answer was lost")
    with changing(step.task_id) as task:
        settle_late(task, task.step(step.pk), with_record(step, outcomes.Answered({"receipt": "P-7"})))
    assert undo(fresh(step), operator).action.revision.args == {"number": "P-7"}


def test_an_undo_never_goes_to_another_server(asked, made, operator, ledger, home):
    declare()
    first, second = made(asked()), made(asked(pay("Bolt Ink")))
    waiting = approve(undo(first, operator), operator)
    moved = ledger.entry | {"env": {"BOOKS": "other"}}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"ledger": moved}}))
    with pytest.raises(Conflict, match="somewhere else"):
        undo(second, operator)
    assert (run(waiting.task).status, ledger.calls("close_invoice")) == ("failed", [])


def test_declarations_and_undos_follow_a_rename(asked, made, admin, ledger, home):
    (home / "mcp.json").unlink()
    connection = save_connection(Connection(kind="mcp", name="ledger", options=ledger.entry), by=admin)
    declare()
    declare("books__close_invoice", "books__pay", {})
    paid = made(asked())
    connection.name = "books"
    save_connection(connection, by=admin)
    assert list(DeclaredInverse.objects.values_list("tool", "inverse_tool")) == [("books__pay", "books__close_invoice")]
    assert made(undo(paid, admin)).action.tool == "books__close_invoice"
    assert ledger.calls("close_invoice") == [{"number": "P-1001"}]


def test_several_are_undone_in_order(asked, made, operator, ledger):
    declare(args={"number": "${{ args.payee }}"})
    originals = [made(asked(pay(payee), goal=f"Pay {payee}")) for payee in ("Acme Paper", "Bolt Ink")]
    first, second = undo_in_order(originals[::-1], operator, goal="Undo both")
    made(first)
    assert [one.origin for one in Scrutiny.of(made(second).action.revision).sources] == ["goal"]
    assert ledger.calls("close_invoice") == [{"number": "Bolt Ink"}, {"number": "Acme Paper"}]
