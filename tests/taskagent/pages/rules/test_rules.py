import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from approvals.models import Rule, RuleVersion
from approvals.rules import backtest
from approvals.rules.editing import save_rule
from taskagent.accounts.models import Group
from taskagent.tasks.verbs.decide import decide

RULE = {"name": "Small", "tool": "pay", "condition": "args.amount < 9", "effect": "allow", "risk": "low", "enabled": 1}
RULE |= {"quorum": 1, "expiry_hours": 72, "escalation_hours": 4, "requester_may_approve": 1}
ASKS = {"effect": "ask", "risk": "medium"}


@pytest.fixture
def answer(ask, operator):
    def decided(args, approve=True, edit=None, tool="pay", **options):
        return decide(ask(tool, args, **options), operator, approve=approve, revision=1, args=edit)

    return decided


def opened(client, url):
    return {"seen": client.get(url).context["form"]["seen"].value()}


@pytest.mark.parametrize("url", ["/rules", "/rules/history", "/rules/export"])
def test_operators_see_the_shipped_rules(as_operator, url):
    assert "Reads pass" in as_operator.get(url).text


def test_a_rules_life(as_admin, ask):
    as_admin.post("/rules/new", RULE)
    url = f"/rules/{Rule.objects.first().pk}"
    assert ask().action.status == "approved"
    assert "1 of 1 past action" in as_admin.post(f"{url}/change", {"change": "off"}).text
    assert Rule.objects.first().enabled
    as_admin.post(f"{url}/change", {"change": "off", "apply": ""})
    assert ask().action.status == "pending"
    as_admin.post(url, RULE | opened(as_admin, url) | {"name": "Renamed"})
    as_admin.post(f"{url}/change", {"change": "down"})
    assert Rule.objects.all()[1].name == "Renamed"
    assert "Renamed</h2>" not in as_admin.post(f"{url}/change", {"change": "delete", "apply": ""}, follow=True).text
    restore = f"/rules/new?version={RuleVersion.objects.last().pk}"
    assert restore in as_admin.get("/rules/history").text
    assert as_admin.get(restore).context["form"]["condition"].value() == RULE["condition"]


def test_mistakes_are_explained(as_admin):
    assert "not valid CEL" in as_admin.post("/rules/new", RULE | {"condition": "args <"}).text
    assert "does not match it" in as_admin.post("/rules/new", RULE | {"must_match": "shell ls"}).text
    assert "no variable named arg" in as_admin.post("/rules/new/backtest", RULE | {"condition": "arg"}).text
    url = f"/rules/{Rule.objects.first().pk}/change"
    assert "but not deleted" in as_admin.post(url, {"change": "delete"}, follow=True).text
    assert as_admin.post(url, {"change": "sideways"}).status_code == 400
    assert as_admin.get("/rules/new?version=x").status_code == 404


def test_a_quorum_out_of_reach_is_pointed_out(as_admin, operator):
    group = Group.objects.create(name="Finance")
    group.members.add(operator)
    page = as_admin.post("/rules/new", RULE | ASKS | {"approvers": group.pk, "quorum": 2}, follow=True).text
    assert "The quorum of 2 cannot be reached: 1 may approve." in page
    assert "2 of Finance must approve" in page


def test_two_admins_do_not_overwrite_each_other_unknowingly(as_admin):
    url = f"/rules/{save_rule(Rule(name='Small', tool='pay')).pk}"
    seen = opened(as_admin, url)
    as_admin.post(url, RULE | seen | {"why": "Theirs."})
    refused = as_admin.post(url, RULE | seen | {"why": "Mine."})
    assert "− Theirs." in refused.text
    assert Rule.objects.first().why == "Theirs."
    as_admin.post(url, RULE | {"why": "Mine.", "seen": refused.context["form"]["seen"].value()})
    assert Rule.objects.first().why == "Mine."
    Rule.objects.first().delete()
    assert "has deleted this rule" in as_admin.post(url, RULE).text


def test_letting_objections_through_needs_a_confirmation_of_that_draft(as_admin, answer):
    answer({"amount": 1}, approve=False)
    answer({"amount": 2}, edit={"amount": 3})
    answer({"amount": 4})
    answer({"amount": 40}, approve=False)
    result = as_admin.post("/rules/new", RULE).context["backtest"]
    assert [(one.revision.args["amount"], one.objection) for one in result.let_through] == [
        (2, "edited"),
        (1, "rejected"),
    ]
    assert (result.changed, result.looked_at) == (3, 4)
    confirmed = RULE | {"confirmation": result.confirmation}
    assert "Not saved yet" in as_admin.post("/rules/new", confirmed | {"condition": "args.amount < 10"}).text
    assert as_admin.post("/rules/new", confirmed).status_code == 302


def test_newer_calls_do_not_push_a_rejection_out_of_the_backtest(as_admin, answer, ask, monkeypatch):
    monkeypatch.setattr(backtest, "LIMIT", 2)
    answer({"amount": 1}, approve=False)
    for _ in range(3):
        ask("list_users")
    result = as_admin.post("/rules/new/backtest", RULE | {"name": ""}).context["backtest"]
    assert (len(result.let_through), result.looked_at) == (1, 3)


def test_removing_a_guard_needs_a_confirmation_too(as_admin, answer):
    save_rule(Rule(name="Anything", effect="allow"))
    url = f"/rules/{save_rule(Rule(name='Guard', tool='pay')).pk}/change"
    answer({"amount": 1}, approve=False)
    for change in ("off", "down", "delete"):
        assert "would have let through 1 call" in as_admin.post(url, {"change": change, "apply": ""}).text
    assert Rule.objects.filter(enabled=True).first().name == "Guard"


@pytest.mark.parametrize(
    ("tool", "text", "words"),
    [
        ("shell", "rm -r build", "<strong>Deleting asks"),
        ("sql", "SELECT 1", "<strong>Reads pass"),
        ("write_file", '{"path": "a.md", "content": ""}', "<strong>New files"),
        ("delete_file", "{}", "could not look at this call"),
        ("pay", "[1]", "must be a JSON object"),
    ],
)
def test_a_call_can_be_tried(as_operator, tool, text, words):
    assert words in as_operator.post("/rules/try", {"try-tool": tool, "try-text": text}).text


def test_a_call_can_be_tried_against_a_draft(as_admin):
    def attempt(amount):
        call = {"try-tool": "pay", "try-text": f'{{"amount": {amount}}}'}
        return as_admin.post("/rules/new/try", RULE | call).context["attempt"]

    assert attempt(5).verdict.rule_name == attempt(50).passed_over[0].rule.name == "Small"


def test_a_call_can_be_tried_with_a_target_from_prose(as_admin):
    call = {"try-tool": "pay", "try-text": '{"amount": 5, "account": "ACC-7007"}', "try-sources": "text"}
    said = as_admin.post("/rules/new/try", RULE | call).text
    assert "ACC-7007 came only from the text" in said
    assert "is true, but does not cover" in said
    assert (
        as_admin.post("/rules/new/try", RULE | call | {"covers_prose": 1}).context["attempt"].verdict.effect == "allow"
    )
    as_admin.post("/rules/new", RULE | {"covers_prose": 1})
    assert "Even a target from the text of a result" in as_admin.get("/rules").text


def test_an_import_is_shown_before_it_is_applied(as_admin, answer):
    answer({"amount": 1}, approve=False)
    file = SimpleUploadedFile("rules.yaml", "- {name: Café, effect: allow}".encode("utf-16"))
    shown = as_admin.post("/rules/import", {"file": file}).context
    again = {"text": shown["form"]["text"].value(), "apply": shown["plan"].stamp}
    assert as_admin.post("/rules/import", again).status_code == 200
    assert Rule.objects.first().shipped_as
    as_admin.post("/rules/import", again | {"confirmation": shown["backtest"].confirmation})
    assert Rule.objects.first().name == "Café"


PAYEE = 'O\'Neil "&& true ||" \\ 😀\n'


@pytest.fixture
def suggested(as_admin, answer):
    def after_approvals(task=None, **extra):
        for amount in range(10, 15):
            answer({"payee": PAYEE, "amount": amount, **extra}, task=task)
        return as_admin.get("/rules/suggestions").context["suggestions"]

    return after_approvals


def test_a_suggestion_allows_only_what_was_seen_once_it_is_turned_on(as_admin, suggested, ask):
    save_rule(Rule(name="Frozen", condition="has(args.amount) && args.amount == 12.5", effect="deny"))
    (suggestion,) = suggested()

    def status(**args):
        return ask("pay", {"payee": PAYEE, "amount": 12} | args).action.status

    as_admin.post("/rules/suggestions", {"key": suggestion.key, "seen": "something else"})
    assert status() == "pending"
    as_admin.post("/rules/suggestions", {"key": suggestion.key, "seen": suggestion.stamp})
    assert (status(), status(amount=12.5)) == ("approved", "rejected")
    assert {status(amount=15), status(amount=-1), status(payee="Else"), status(extra=1)} == {"pending"}
    assert as_admin.get("/rules/suggestions").context["suggestions"] == []


def test_a_dismissal_is_for_good(as_admin, suggested):
    as_admin.post("/rules/suggestions", {"key": suggested()[0].key, "dismiss": ""})
    assert suggested() == []


@pytest.mark.parametrize("how", [{"approve": False}, {"edit": {"payee": PAYEE, "amount": 1}}])
def test_nothing_is_suggested_after_an_objection(suggested, answer, how):
    answer({"payee": PAYEE, "amount": 900}, **how)
    assert suggested() == []


def test_nothing_is_suggested_from_one_task_or_with_a_secret(suggested, ask):
    assert suggested(task=ask().task) == []
    assert suggested(password="fictional") == []


@pytest.mark.parametrize("policy", [{"risk": "high"}, {"quorum": 2}])
def test_nothing_is_suggested_for_what_is_now_guarded(as_admin, suggested, policy):
    assert suggested()
    save_rule(Rule(name="Guard", **policy))
    assert as_admin.get("/rules/suggestions").context["suggestions"] == []


def test_trying_a_write_with_a_count_of_rows(as_operator):
    call = {"try-tool": "sql", "try-text": "UPDATE orders SET paid = 1 WHERE id > 0", "try-share": "1"}
    verdict = as_operator.post("/rules/try", call | {"try-rows": "480"}).context["attempt"].verdict
    assert verdict.rule_name == "Wide changes ask"
    assert "needs a count of rows too" in as_operator.post("/rules/try", call).text
