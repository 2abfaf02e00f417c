"""A person is told when someone else asks for a preference in their tasks."""

import pytest

from memory.library.store import save_skill
from taskagent.notices.models import Notice
from taskagent.notices.notify import notify
from taskagent.notices.outbox import deliver
from taskagent.notices.webhooks import _blocks
from taskagent.tasks.verbs.take_back import take_back
from taskagent.tools.connections import mailbox
from tests import skills
from tests.driving import start
from tests.taskagent.tasks.learning.test_from_now_on import IN_DOLLARS, active, edit

BANNER = "Someone else has changed how your tasks are done"


@pytest.fixture
def paying(operator, ledger, rules, emailed):
    save_skill(skills.text(skills.PAY))
    return start(operator, "Pay ann")


def sees_banner(client, person):
    client.force_login(person)
    return BANNER in client.get("/tasks").text


@pytest.mark.parametrize(("change", "left"), [("acknowledge", [IN_DOLLARS]), ("retire", [])])
def test_the_requester_is_told_until_they_keep_or_drop_it(paying, client, operator, teammate, change, left):
    [memory] = edit(paying, teammate, currency="USD")
    notify(paying.pk)
    notice = Notice.objects.get(type="memory.taught")
    deliver(notice.pk)
    assert notice.account == operator
    assert f"> tess: {IN_DOLLARS}" in mailbox.list_messages()[0].body
    assert IN_DOLLARS in list(_blocks(notice.data))[1]["text"]["text"]

    assert not sees_banner(client, teammate)
    assert client.post(f"/memories/{memory.pk}/curate", {"change": change}).status_code == 403
    assert sees_banner(client, operator)
    assert f'value="{change}"' in client.get("/memories/yours").text
    client.post(f"/memories/{memory.pk}/curate", {"change": change})
    assert (sees_banner(client, operator), active()) == (False, left)


@pytest.mark.parametrize("is_own", [True, False])
def test_nobody_is_told_of_their_own_or_of_one_that_was_taken_back(paying, client, operator, teammate, is_own):
    edit(paying, operator if is_own else teammate, currency="USD")
    if not is_own:
        take_back(paying.steps.last(), teammate)
    notify(paying.pk)
    assert not Notice.objects.filter(type="memory.taught").exists()
    assert not sees_banner(client, operator)
