"""An outside agent declares an inverse, and comes for the undo once people have approved it."""

import pytest
from django.urls import reverse
from django.utils import timezone

from approvals.models import Action, DeclaredInverse, Rule
from approvals.rules.overrides import set_override
from taskagent.accounts.models import Account, Group, Token
from taskagent.accounts.tokens import issue_token
from taskagent.tasks.engine.deadlines import meet_deadline
from taskagent.tasks.engine.questions import DID_NOT_HAPPEN
from taskagent.tasks.models import Step, Task
from taskagent.tasks.verbs.undo import undo_in_order
from tests.conftest import make_account
from tests.driving import approve, pending
from tests.invented_credentials import token

CANCEL = {"tool": "cancel_booking", "args": {"id": "${{ result.id }}", "room": "${{ args.room }}"}}
BOOK = {"tool": "create_booking", "args": {"room": "Fir"}}


@pytest.fixture
def booked(bot, person):
    def book(id=10**20 + 1, **body):
        action = bot.present(**BOOK | {"undo": CANCEL} | body)
        person.decide(action)
        bot.post(f"/actions/{action['id']}/claim")
        return bot.post(f"/actions/{action['id']}/outcome", ok=True, result={"id": id}).json()

    return book


def undoing(person, action):
    return person.post(f"/actions/{action['id']}/undo").json()


def listed(caller, **query):
    return [one["id"] for one in caller.get("/undos", **query).json()["items"]]


def test_only_its_own_runner_is_given_an_undo_and_only_once_it_is_approved(bot, person, booked, client):
    first = booked(undo_runner="front desk")
    undo = undoing(person, first)
    assert (undo["tool"], undo["args"]) == ("cancel_booking", {"id": 10**20 + 1, "room": "Fir"})
    assert (listed(bot, runner="front desk"), bot.post(f"/actions/{undo['id']}/claim").status_code) == ([], 409)
    person.decide(undo)
    rival = type(bot)(client, issue_token(make_account("rival", "agent")))
    assert [listed(bot), listed(rival, runner="front desk"), listed(person, runner="front desk")] == [[], [], []]
    assert [one.post(f"/actions/{undo['id']}/claim").status_code for one in (rival, person)] == [404, 403]
    assert listed(bot, runner="front desk") == [undo["id"]]
    assert bot.post("/actions", key="more", task=undo["task"], **BOOK).status_code == 409
    assert [bot.post(f"/actions/{undo['id']}/claim").status_code for _ in range(2)] == [200, 409]
    bot.post(f"/actions/{undo['id']}/outcome", ok=True)
    assert Task.objects.values_list("status", "result").get(pk=undo["task"]) == ("succeeded", "The call was undone.")
    assert "already been undone" in undoing(person, first)["detail"]


def test_an_undo_for_which_nobody_comes_expires_and_can_be_asked_for_again(person, booked):
    first = booked()
    undo = person.decide(undoing(person, first))
    Action.objects.filter(pk=undo["id"]).update(expires_at=timezone.now())
    meet_deadline(undo["id"])
    assert Task.objects.get(pk=undo["task"]).result == "Nothing was undone. It was not claimed in time."
    assert undoing(person, first)["status"] == "pending"


def test_undos_of_several_calls_are_claimed_in_order(bot, person, booked, admin):
    session = bot.open()["id"]
    steps = [Step.objects.get(action=booked(number, task=session)["id"]) for number in (1, 2)]
    later, earlier = (step.action_id for step in undo_in_order(steps[::-1], admin, goal="Undo both"))
    person.decide({"id": earlier})
    assert (listed(bot), bot.post(f"/actions/{earlier}/claim").status_code) == ([], 409)
    person.decide({"id": later}, "reject")
    assert listed(bot) == [earlier]


def test_a_whole_session_is_undone_by_its_agent_and_the_result_says_what_stays(bot, person, booked):
    session = bot.open()["id"]
    for number in (1, 2):
        booked(number, task=session)
    bot.post(f"/tasks/{session}/finish", ok=True)
    undoing = Task.objects.get(pk=person.post(f"/tasks/{session}/undo").json()["id"])
    later, earlier = undoing.steps.values_list("action", flat=True)
    person.decide({"id": later})
    person.decide({"id": earlier}, "reject")
    bot.post(f"/actions/{later}/claim")
    bot.post(f"/actions/{later}/outcome", ok=True)
    undoing.refresh_from_db()
    assert undoing.result.startswith("Calls reversed: 1. Calls that stay, wholly or in part: 1.")
    assert bot.get(f"/tasks/{session}").json()["accepted"] is False


def test_a_second_report_does_not_change_the_undo(bot, person, booked):
    first = booked(1)
    assert bot.post(f"/actions/{first['id']}/outcome", ok=True, result={"id": 2}).status_code == 409
    assert undoing(person, first)["args"]["id"] == 1


def test_an_agents_word_counts_for_rules_only_while_its_annotations_would(bot, observer, admin):
    Rule.objects.create(name="Undoable", tool="*", condition='facts.undo == "wholly"', effect="allow", position=0)
    assert [bot.present(**BOOK, undo=undo)["status"] for undo in (CANCEL, True, None)] == ["approved", *["pending"] * 2]
    assert bot.present(tool="send_email", args={"room": "Fir"}, undo=CANCEL)["facts"]["undo"] == "not"
    assert observer.present(**BOOK, key="seen", undo=CANCEL)["facts"]["undo"] == "not"
    set_override("create_*", "distrust", admin)
    assert bot.present(**BOOK, undo=CANCEL)["status"] == "pending"


def test_an_admins_declaration_wins_but_needs_an_agent_that_runs_undos(bot, person, booked):
    DeclaredInverse.objects.create(tool="create_booking", inverse_tool="free_room", args={"room": "${{ args.room }}"})
    offers = [{}, {"undo": True, "undo_tools": ["create_booking"]}, {"undo": True}]
    assert [bot.present(**BOOK, **offer)["facts"]["undo"] for offer in offers] == ["not", "not", "wholly"]
    assert undoing(person, booked())["tool"] == "free_room"


def test_no_undo_is_asked_of_an_agent_that_cannot_come(person, booked, robot):
    first = booked()
    Token.objects.filter(account=robot).update(revoked_at=timezone.now())
    assert "no working token" in undoing(person, first)["detail"]


def test_a_declaration_that_cannot_work_is_refused(bot):
    for why, fault in {
        "there is no “answer”": {"args": {"id": "${{ answer.id }}"}},
        "not closed": {"args": {"id": "${{ result."}},
        "credential": {"args": {"k": token()}},
        "A question": {"tool": "ask_person"},
    }.items():
        answer = bot.post("/actions", key="k", **BOOK, undo=CANCEL | fault)
        assert (answer.status_code, why in answer.json().get("detail", "")) == (422, True), why


def test_pages_name_the_inverse_and_say_whom_its_undo_waits_for(person, booked, admin, client):
    first = booked()
    undo = person.decide(undoing(person, first))
    client.force_login(admin)
    card = client.get(reverse("card", args=[first["id"]])).text
    assert all(words in card for words in ("<code>cancel_booking</code>", "agent declared this", "cannot be detected"))
    assert "The agent itself chose" in client.get(reverse("card", args=[undo["id"]])).text
    for name, pk in [("card", first["id"]), ("card", undo["id"]), ("task", first["task"]), ("task", undo["task"])]:
        assert "It waits for robot to come and run it" in client.get(reverse(name, args=[pk])).text


def claim(bot, action):
    return bot.post(f"/actions/{action['id']}/claim").status_code


def said_not_to_have_happened(bot, action, by):
    claim(bot, action)
    bot.post(f"/actions/{action['id']}/outcome", ok=False, status="unknown")
    approve(pending(Task.objects.get(pk=action["task"]))[0], by, answer=DID_NOT_HAPPEN)


def test_late_answers_give_a_call_its_undo_and_keep_that_from_running_twice(bot, person, admin):
    said_not_to_have_happened(bot, first := person.decide(bot.present(**BOOK, undo=CANCEL)), admin)
    bot.post(f"/actions/{first['id']}/outcome", ok=True, result={"id": 7})
    said_not_to_have_happened(bot, slow := person.decide(undoing(person, first)), admin)
    second = person.decide(undoing(person, first))
    bot.post(f"/actions/{slow['id']}/outcome", ok=True)
    assert (claim(bot, second), Action.objects.get(pk=first["id"]).undone) == (409, "wholly")
    assert "already been undone" in undoing(person, first)["detail"]


def test_an_agent_cannot_choose_who_approves_a_call_by_declaring_it_an_inverse(person, booked):
    for tool, name in [("create_booking", "Front desk"), ("wire_money", "Finance")]:
        Rule.objects.create(name=name, tool=tool, effect="ask", approvers=Group.objects.create(name=name), position=0)
    Group.objects.get(name="Front desk").members.set(Account.objects.exclude(role="agent"))
    wire = {"tool": "wire_money", "args": {"to": "mallory@example.com"}}
    assert "other approvers" in undoing(person, booked(undo=wire))["detail"]
    Rule.objects.filter(name="Finance").delete()
    assert [(one["path"], one["origin"]) for one in undoing(person, booked(undo=wire))["sources"]] == [("to", "none")]


def test_an_agents_own_call_does_not_take_up_a_waiting_undo(bot, person, booked):
    undo = undoing(person, booked(undo_runner="front desk"))
    assert bot.present(tool=undo["tool"], args=undo["args"], resumes=True)["id"] != undo["id"]
