from datetime import timedelta

import pytest
from django.utils import timezone

from taskagent.ops.retention import Retention, purge
from taskagent.tasks.engine.background import Purpose, Request, ask_once
from taskagent.tasks.models import BackgroundCall
from taskagent.tasks.verbs.submit import submit
from taskagent.tools import llm
from taskagent.tools.errors import ToolError, TransientError
from taskagent.tools.interruption import Interrupted
from taskagent.tools.llm.errors import ReplyInterrupted
from tests.metered import reply, replying
from tests.scripted import Raw, completion


@pytest.fixture
def asking(operator):
    request, answers = Request(Purpose.WORDING, llm.Prompt("Reword.", "Text"), submit(operator, "Anything")), []

    def ask():
        ask_once(request, answers.append)
        return answers

    return ask


def raising(error):
    def script(prompt):
        raise error

    return script


def age(**span):
    BackgroundCall.objects.update(created_at=timezone.now() - timedelta(**span))


def outcomes():
    return list(BackgroundCall.objects.order_by("id").values_list("outcome", flat=True))


def test_a_second_worker_waits_for_the_answer_of_the_first(asking):
    def meanwhile(prompt):
        with pytest.raises(TransientError, match="under way"):
            asking()
        return reply("Words")

    with replying(meanwhile):
        asking()
        assert asking() == ["Words", "Words"]


def test_a_request_that_a_restart_cut_off_is_made_twice_a_day_at_most(asking):
    with replying(raising(ReplyInterrupted()), raising(ReplyInterrupted()), reply("Words")):
        for _ in range(2):
            with pytest.raises(ReplyInterrupted):
                asking()
            age(hours=1)
        assert asking() == []
        age(days=2)
        assert asking() == ["Words"]
    assert outcomes() == ["lost", "lost", "unused"]


def test_the_answer_to_a_second_attempt_serves_from_then_on(asking):
    with replying(raising(ReplyInterrupted(reply())), reply("Words")):
        with pytest.raises(ReplyInterrupted):
            asking()
        asking()
        age(days=2)
        assert asking() == ["Words", "Words"]
    assert outcomes() == ["failed", "unused"]


def test_a_request_that_was_never_sent_is_forgotten(asking):
    with replying(raising(Interrupted()), reply("Words")):
        with pytest.raises(Interrupted):
            asking()
        assert asking() == ["Words"]


def test_a_failed_reply_is_booked_and_bought_only_once_more(asking, model):
    model.play(*[Raw(completion({"content": "Half a"}, finish_reason="length"))] * 2)
    for _ in range(2):
        with pytest.raises(ToolError):
            asking()
    assert (asking(), len(model.requests), outcomes()) == ([], 2, ["failed"] * 2)
    assert [call.usage.tokens for call in BackgroundCall.objects.all()] == [110] * 2


def test_no_answer_outlasts_a_purge_though_its_own_task_does(asking):
    def purging(prompt):
        list(purge(Retention(0, 0)))
        return reply("Awaited meanwhile")

    with replying(reply("Of another task"), purging, reply("Afresh")):
        asking()
        list(purge(Retention(0, 0)))
        asking()
        assert [call.answer for call in BackgroundCall.objects.all()] == ["", ""]
        assert asking() == ["Of another task", "Awaited meanwhile", "Afresh"]
    assert [call.model_calls for call in BackgroundCall.objects.all()] == [1] * 3
