from django.urls import reverse

from approvals.models import AuditEntry, DeclaredInverse
from approvals.rules.overrides import set_override
from taskagent.tasks.verbs.undo import undo
from tests.driving import approve, pay, pending, run, start

URL = "/settings/tools/undo?tool=ledger__close_invoice&inverse=ledger__pay"
ROWS = [("payee", "args", "number"), ("amount", "constant", "5"), ("memo", "template", "For ${{ result.number }}")]
SAVED = {"payee": "${{ args.number }}", "amount": 5, "memo": "For ${{ result.number }}"}


def filled_in(rows, **more):
    fields = {
        f"form-{at}-{name}": value
        for at, row in enumerate(rows)
        for name, value in zip(("name", "source", "value"), row, strict=True)
    }
    return {"form-TOTAL_FORMS": len(rows), "form-INITIAL_FORMS": 0, **fields, **more}


def test_a_declaration_is_saved_audited_and_shown_as_it_was_typed(as_admin, ledger):
    assert as_admin.post(URL, filled_in(ROWS, leaves="The fee.")).status_code == 302
    assert DeclaredInverse.objects.values_list("args", "leaves").get() == (SAVED, "The fee.")
    assert AuditEntry.objects.get(kind="inverse.set").data["args"] == SAVED
    shown = [tuple(row.initial.values()) for row in as_admin.get(URL).context["rows"]]
    assert [row for row in shown if len(row) > 1] == ROWS


def test_names_and_constants_are_checked_against_the_server(as_admin, ledger):
    for rows, why in [
        ([("payee", "args", "numbre"), ROWS[1]], "has no argument “numbre”. There are: number."),
        (ROWS[:1], "ledger__pay needs amount."),
        ([ROWS[0], ("amount", "constant", "lots")], "amount"),
        ([*ROWS, ("colour", "constant", "red")], "ledger__pay has no argument “colour”"),
        ([*ROWS, ROWS[0]], "given twice"),
    ]:
        assert why in as_admin.post(URL, filled_in(rows)).context["form"].non_field_errors()[0]
    page = as_admin.post("/settings/tools/undo?tool=ledger__pay&inverse=delete_file", filled_in([]))
    assert "Its server has no tool named delete_file" in page.text
    assert not DeclaredInverse.objects.exists()


def test_the_page_says_that_the_inverse_of_a_send_applies_only_under_an_override(as_admin, admin):
    url = "/settings/tools/undo?tool=pay&inverse=refund"
    assert "counts as a send, as a payment" in as_admin.get(url).text
    assert "Saved, but it does not apply" in as_admin.post(url, filled_in([]), follow=True).text
    set_override("pay", "write", admin)
    assert not as_admin.get(url).context["sends"]


def test_a_newer_save_is_neither_overwritten_nor_removed_unseen(as_admin, ledger):
    theirs = DeclaredInverse.objects.create(tool="ledger__close_invoice", inverse_tool="ledger__pay", leaves="Theirs")
    page = as_admin.post(URL, filled_in(ROWS, leaves="Mine"))
    as_admin.post("/settings/tools/undo/remove", {"tool": theirs.tool, "stamp": "older"})
    assert ("Someone else changed" in page.text, DeclaredInverse.objects.get().leaves) == (True, "Theirs")
    as_admin.post(URL, filled_in(ROWS, leaves="Mine", stamp=page.context["form"]["stamp"].value()))
    as_admin.post("/settings/tools/undo/remove", {"tool": theirs.tool, "stamp": DeclaredInverse.objects.get().stamp})
    assert list(
        AuditEntry.objects.filter(kind__startswith="inverse").values_list("kind", flat=True).order_by("seq")
    ) == ["inverse.set", "inverse.removed"]


def test_it_is_previewed_on_the_latest_call(as_admin, ledger, model, operator):
    model.play([pay("Acme Paper")])
    run(approve(pending(start(operator))[0], operator).task)
    url = "/settings/tools/undo?tool=ledger__pay&inverse=ledger__close_invoice"
    found, lacking = (
        as_admin.post(url, filled_in([("number", "result", place)], **{"try": ""})).context["trial"]
        for place in ("receipt", "id")
    )
    assert (found.args, lacking.problem) == ({"number": "P-1001"}, "Its result has no id, which its inverse needs.")
    assert not DeclaredInverse.objects.exists()


def test_rules_see_a_declaration_and_its_card_shows_sources_but_offers_no_edit(as_admin, ledger, model, admin):
    as_admin.post(URL, filled_in(ROWS))
    tried = as_admin.post(reverse("try-call"), {"try-tool": "ledger__close_invoice", "try-text": '{"number": "7"}'})
    assert tried.context["attempt"].facts["undo"] == "wholly"
    model.play([("close_invoice", {"number": "INV-77"})])
    closed = approve(pending(start(admin, "Please settle INV-77"))[0], admin)
    run(closed.task)
    action = undo(closed.task.step(closed.pk), admin).action
    card = as_admin.get(reverse("card", args=[action.pk])).text
    assert ("cannot be detected" in card, 'name="show" value="edit"' in card) == (True, False)
    payee, amount = (as_admin.get(f"/revisions/{action.revision.pk}/sources/{place}").text for place in (0, 1))
    assert ("Please settle" in payee, "constant in the inverse call" in amount) == (True, True)
