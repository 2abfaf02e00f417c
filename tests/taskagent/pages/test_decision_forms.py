import pytest

from approvals.models import Action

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
def test_an_untouched_form_makes_no_revision(edit, mode):
    action, _ = edit(AWKWARD, {}, mode)
    assert (action.status, action.revision.number) == ("approved", 1)


def test_only_the_touched_field_changes(edit):
    assert edit(AWKWARD, {0: "7"})[0].revision.args == AWKWARD | {"amount": 7}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_edited_text_keeps_its_line_endings(edit, ending):
    assert edit({"text": f"a{ending}b"}, {0: "a\r\nc"})[0].revision.args == {"text": f"a{ending}c"}


def test_pasted_addresses_are_split_and_absent_fields_stay_absent(edit):
    addresses = {"type": "array", "items": {"type": "string", "format": "email"}}
    schema = {"type": "object", "properties": {"cc": addresses, "bcc": addresses, "kind": {"enum": ["a", "b"]}}}
    action, _ = edit({}, {0: ["a@example.com; b@example.com", ""], 2: '"b"'}, schema=schema)
    assert action.revision.args == {"cc": ["a@example.com", "b@example.com"], "kind": "b"}


def test_raw_json_keeps_the_secrets_behind_its_masks(edit):
    action, _ = edit({"token": "hunter2", "n": 1}, {0: '{"token": "•••", "n": 2}'}, "json")
    assert action.revision.args == {"token": "hunter2", "n": 2}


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
