from memory.models import Memory
from tests.driving import answered, pay, pending, start


def test_a_question_is_listed_with_its_answer(person, bot, model, ledger, operator):
    model.play([pay("ann")], "From the invoice.")
    path = f"/actions/{pending(task := start(operator))[0].action_id}/questions"
    asked = person.post(path, text="Why?").json()
    assert (asked["status"], asked["answer"], asked["answered_by"]) == ("waiting", "", None)
    answered(task)
    done = {"status": "answered", "answer": "From the invoice.", "answered_by": "model"}
    assert person.get(path).json()["items"] == [asked | done]
    assert (bot.get(path).status_code, person.post(path, text="").status_code) == (404, 422)


def test_an_outside_agent_cannot_be_asked(person, bot):
    refusal = person.post(f"/actions/{bot.present()['id']}/questions", text="Why?")
    assert (refusal.status_code, "cannot be asked" in refusal.json()["detail"]) == (409, True)


def test_a_decision_says_what_it_made_hold_and_recall_gives_it(person, bot):
    action = bot.present(tool="send_note", args={"to": "ann", "cc": []})
    decided = person.decide(action, args={"to": "ann", "cc": ["boss"]}, remember=True)
    memory = Memory.objects.get()
    assert decided["remembered"] == [{"id": memory.pk, "text": "When calling send_note, add “boss” to cc."}]
    assert memory.text in bot.get("/recall", q="anything").json()["items"][0]["text"]
    assert person.decide(bot.present())["remembered"] == []
