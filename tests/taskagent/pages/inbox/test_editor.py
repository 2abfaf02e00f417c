import json

import pytest
from django.utils.html import escape

from approvals import phrases
from approvals.models import Action, Rule
from taskagent.pages.descriptions import told
from taskagent.tasks.verbs.decide import decide
from tests.driving import pay, pending, start

AWKWARD = {
    "amount": 5,
    "text": "\n mixed\r\nendings\rhere\n",
    "token": "hunter2hunter2",
    "list": [" a ", "b"],
    "nested": {"password": "swordfish", "ratio": 1.0},
    "flag": False,
    "nothing": None,
    "empty": "",
}


@pytest.fixture
def edit(ask, send):
    def run(args, changes, mode="edit", **options):
        pk = ask(args=args, **options).action_id
        page = send(f"/inbox/{pk}?mode={mode}", {f"argument-{index}": value for index, value in changes.items()})
        return Action.objects.get(pk=pk), page.text

    return run


@pytest.mark.parametrize("mode", ["edit", "json"])
def test_approving_with_changes_needs_a_change(edit, mode):
    action, page = edit(AWKWARD, {}, mode)
    assert action.status == "pending"
    assert "This is the same call as before" in page


def test_a_change_that_the_tools_default_undoes_approves_nothing(edit):
    schema = {"type": "object", "properties": {"limit": {"type": "integer", "default": 10}}, "required": ["limit"]}
    action, page = edit({"limit": 10}, {0: ""}, schema=schema)
    assert action.status == "pending"
    assert "This is the same call as before" in page


def test_only_the_touched_field_changes(edit):
    assert edit(AWKWARD, {0: "7"})[0].revision.exact.args == AWKWARD | {"amount": 7}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_edited_text_keeps_its_line_endings(edit, ending):
    assert edit({"text": f"a{ending}b"}, {0: "a\r\nc"})[0].revision.exact.args == {"text": f"a{ending}c"}


def test_pasted_addresses_are_split_and_absent_fields_stay_absent(edit):
    addresses = {"type": "array", "items": {"type": "string", "format": "email"}}
    schema = {"type": "object", "properties": {"cc": addresses, "bcc": addresses, "kind": {"enum": ["a", "b"]}}}
    action, _ = edit({}, {0: ["a@example.com; b@example.com", ""], 2: '"b"'}, schema=schema)
    assert action.revision.exact.args == {"cc": ["a@example.com", "b@example.com"], "kind": "b"}


def test_raw_json_keeps_the_secrets_behind_its_masks(edit):
    action, _ = edit({"token": "hunter2", "n": 1}, {0: '{"token": "•••", "n": 2}'}, "json")
    assert action.revision.exact.args == {"token": "hunter2", "n": 2}


@pytest.mark.parametrize(
    ("args", "sent", "mode", "cause"),
    [
        ({"n": 1}, "many", "edit", "Enter a number"),
        ({"n": 1}, "NaN", "edit", "not finite"),
        ({"n": 1}, "{oops", "json", "not valid JSON"),
        ({"n": 1}, "[12]", "json", "must be a JSON object"),
        ({"note": "use token=hunter2"}, "now use token=•••", "edit", "Reveal the secrets"),
    ],
)
def test_a_bad_edit_names_the_cause_and_keeps_the_text(edit, args, sent, mode, cause):
    action, page = edit(args, {0: sent}, mode)
    assert action.status == "pending"
    assert cause in page
    assert sent in page


@pytest.fixture
def opened(ask, as_operator):
    return lambda args, mode="edit": as_operator.get(f"/inbox/{ask(args=args).action_id}?mode={mode}")


def approved_args():
    action = Action.objects.get()
    assert action.status == "approved"
    return action.revision.exact.args


@pytest.mark.parametrize(
    "buttons", ["json", "json fields", "reveal", "reveal json hide fields", "reject approve", "allow", "latest"]
)
def test_an_edit_outlives_every_way_of_showing_the_card(opened, send, buttons):
    page, typed = opened(AWKWARD), {"argument-0": "7", "comment": "Less"}
    for button in buttons.split():
        page, typed = send(page, {"show": button} | typed), {}
        assert ("hunter2" in page.text) == ("reveal=1" in page.text)
        assert Action.objects.get().status == "pending"
    send(page)
    assert approved_args() == AWKWARD | {"amount": 7}
    assert Action.objects.get().comment == "Less"


def test_json_that_adds_drops_and_retypes_arguments_is_carried_into_the_fields(opened, send):
    page = send(opened({"a": 1, "b": 2}, "json"), {"argument-0": '{"b": "two", "c": [3]}', "show": "fields"})
    send(page, {"argument-0": "deux"})
    assert approved_args() == {"b": "deux", "c": [3]}


@pytest.mark.parametrize("button", ["fields", "reveal", "approve"])
def test_an_edit_that_cannot_be_read_stays_where_it_is(opened, send, button):
    page = send(opened({"token": "hunter2"}, "json"), {"argument-0": "{oops", "show": button})
    assert "not valid JSON" in page.text
    assert "{oops" in send(page).text
    assert Action.objects.get().status == "pending"


@pytest.mark.parametrize(
    ("args", "edited"),
    [({"token": "hunter2"}, {"token": "hunter3"}), ({"token": ["one1", "two2"]}, {"token": ["two2"]})],
)
def test_hiding_does_not_turn_a_changed_secret_back_into_the_old_one(opened, send, args, edited):
    revealed = send(opened(args, "json"), {"show": "reveal"})
    send(send(revealed, {"argument-0": json.dumps(edited), "show": "hide"}))
    assert approved_args() == edited


@pytest.mark.parametrize("edited", [{"note": "now token=•••"}, {"renamed": "use token=•••"}])
def test_a_mask_is_never_sent_even_after_revealing(opened, send, edited):
    page = send(opened({"note": "use token=hunter2"}, "json"), {"argument-0": json.dumps(edited)})
    assert "Reveal the secrets" in page.text
    assert "still holds •••" in send(send(page, {"show": "reveal"})).text
    assert Action.objects.get().status == "pending"


@pytest.mark.parametrize("typed", ["7", "seven"])
@pytest.mark.parametrize("decision", ["approve", "allow"])
def test_the_original_is_not_approved_while_there_is_an_edit(opened, send, decision, typed):
    page = send(opened({"amount": 5}), {"argument-0": typed, "decision": decision})
    assert Action.objects.get().status == "pending"
    assert "You have changed this call" in page.text
    assert f'value="{typed}"' in page.text
    send(send(page, {"show": "discard"}))
    assert approved_args() == {"amount": 5}


def test_an_edit_that_loses_a_race_is_put_on_top_of_the_new_revision(ask, as_operator, send, teammate):
    Rule.objects.update(quorum=2)
    step = ask(args={"amount": 5, "to": "ann"})
    page = as_operator.get(f"/inbox/{step.action_id}?mode=edit")
    decide(step, teammate, approve=True, revision=1, args={"memo": "rent", "amount": 5, "to": "bob"})
    page = send(page, {"argument-0": "7"})
    assert "with your changes on top" in page.text
    assert Action.objects.get().revision.number == 2
    send(page)
    assert Action.objects.get().revision.exact.args == {"memo": "rent", "amount": 7, "to": "bob"}


def test_an_unreadable_edit_that_loses_a_race_does_not_undo_the_winners(ask, as_operator, send, teammate):
    Rule.objects.update(quorum=2)
    step = ask(args={"amount": 5, "to": "ann"})
    page = as_operator.get(f"/inbox/{step.action_id}?mode=edit")
    decide(step, teammate, approve=True, revision=1, args={"amount": 5, "to": "bob"})
    page = send(page, {"argument-0": "seven"})
    assert 'value="seven"' in page.text
    send(send(page, {"argument-0": "7"}))
    assert Action.objects.get().revision.exact.args == {"amount": 7, "to": "bob"}


@pytest.mark.parametrize("typed", ["7", "seven"])
def test_an_edit_of_a_call_that_was_settled_meanwhile_is_shown(ask, as_operator, send, teammate, typed):
    step = ask()
    page = as_operator.get(f"/inbox/{step.action_id}?mode=edit")
    decide(step, teammate, approve=True, revision=1)
    assert f"<dt>amount</dt><dd><pre>{typed}</pre>" in send(page, {"argument-0": typed}).text


def test_a_call_with_too_many_values_for_fields_is_edited_as_json(opened, send):
    page = opened({"ids": [str(number) for number in range(1200)]})
    send(page, {"argument-0": '{"ids": ["1"]}'})
    assert approved_args() == {"ids": ["1"]}


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"amount": True}},
        {"properties": {"amount": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"type": ["integer", "null"]}}},
        {"$ref": "#/x", "x": {"properties": {"other": {"type": "array", "items": True}}}},
        {"properties": {"other": {"type": "array", "items": {"$ref": "#/x"}}}, "x": {"anyOf": 3}},
        {"properties": {"other": {"$ref": "#/nowhere"}}},
    ],
)
def test_an_odd_schema_does_not_keep_a_card_from_showing(ask, as_operator, schema):
    ask(schema=schema)
    assert 'name="argument-0"' in as_operator.get("/inbox").text


BCC = {"properties": {"bcc": {"type": "array", "items": {"type": "string", "format": "email"}}}}


@pytest.mark.parametrize(
    "pasted",
    [
        "Ann Lee <ann@example.com>, bo@example.com",
        '"Lee, Ann <Sales>" <ann@example.com>; Bo (Sales; East) <bo@example.com>;',
        "Lee, Ann <ann@example.com>; O'Neil, Bo <bo@example.com>",
        "'ann@example.com' <ann@example.com> Bo <mailto:bo@example.com>",
        "李安<ann@example.com>，bo@example.com (Bo)",
    ],
)
def test_addresses_are_taken_as_mail_programs_copy_them_and_lose_their_names(edit, pasted):
    action, _ = edit({}, {0: [pasted]}, schema=BCC)
    assert action.revision.exact.args == {"bcc": ["ann@example.com", "bo@example.com"]}


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ('"boss@example.com" <eve@example.net>', "the mail would go to eve@example.net"),
        ("ann@example.com Bo <bo@example.com>", "“ann@example.com” is only a name here"),
        ("Ann Lee, bo@example.com", "“Ann Lee” is not an email address"),
        ("Ann <ann@example.com", "is not an email address"),
    ],
)
def test_no_pasted_recipient_is_disguised_or_dropped(edit, pasted, cause):
    action, page = edit({}, {0: [pasted]}, schema=BCC)
    assert (action.status, cause in page, escape(pasted) in page) == ("pending", True, True)


@pytest.mark.parametrize("quorum", [1, 2])
def test_the_loser_of_a_race_is_told_who_changed_what(ask, as_operator, send, teammate, quorum):
    Rule.objects.update(quorum=quorum)
    step = ask(args={"amount": 5, "to": {"name": "ann"}, "memo": "rent"})
    page = as_operator.get(f"/inbox/{step.action_id}?mode=edit")
    decide(step, teammate, approve=True, revision=1, args={"amount": 9, "to": {"name": "ann", "bank": "B-2"}})
    text = send(page, {"argument-0": "777", "comment": "As agreed"}).text
    for change in ("changed amount from 5 to 9.", "removed memo, which was “rent”.", "set to.bank to “B-2”."):
        assert f"{teammate} {change}" in text
    assert ("777" in text, "As agreed" in text, "Pay · amount 5" in text) == (True, True, False)


@pytest.mark.usefixtures("ledger")
def test_a_misfit_is_told_in_the_editors_language_and_to_the_model_in_english(model, operator, send, monkeypatch):
    model.play([("pay", {"payee": "ann"})], [pay("ann")])
    task = start(operator)
    monkeypatch.setattr(phrases, "gettext", lambda text: text.replace("is required", "fehlt"))
    failed = task.steps.first().action
    assert "“amount” is required." in model.prompts[-1]
    assert told(failed.error, failed).endswith("“amount” fehlt.")
    page = send(f"/inbox/{pending(task)[0].action_id}?mode=json", {"argument-0": '{"payee": "bo"}'})
    assert "“amount” fehlt." in page.text
