import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections
from django.utils import timezone

from approvals.analysis import Call
from approvals.models import Action
from taskagent.accounts.models import Account
from taskagent.notices import outbox, webhooks
from taskagent.notices.models import Channel, Notice
from taskagent.notices.subscriptions import remove_webhook, send_test, set_webhook
from taskagent.ops.jobs import JOBS
from taskagent.tools.config import Config
from taskagent.tools.connections import mailbox
from taskagent.tools.models import Connection
from tests.driving import approve
from tests.manual import documented


@pytest.fixture
def secret(admin, receiver):
    return set_webhook(admin, Channel.WEBHOOK, receiver.url)


def flush(name="ada"):
    """Delivers someone's notice as the sweep would, once its back-off has passed."""
    Notice.objects.exclude(send_at=None).update(send_at=timezone.now())
    for notice in next(job for job in JOBS if job.run is outbox.deliver).due():
        outbox.deliver(notice.pk)
    return Notice.objects.get(account__name=name)


def test_a_webhook_verifies_as_the_manual_says(asking, receiver, secret):
    asking(Call("pay", {"amount": 5, "api_key": "fictional-key"}), goal=f"Pay with password=hunter22 and {secret}")
    assert flush().status == "sent"
    [(headers, body)] = receiver.received
    is_genuine = documented("reference/file-formats.md", "is_genuine")
    assert is_genuine(secret, headers, body)
    assert not is_genuine(secret, headers, body + b" ")
    assert json.loads(body)["data"]["actions"][0]["summary"] == 'pay(amount=5, api_key="•••")'
    assert json.loads(body)["data"]["task"]["goal"] == "Pay with password=••• and [credential removed]"
    assert Config.current().scrub(receiver.url) == "[credential removed]"


def test_a_notice_tells_calls_apart_and_carries_no_more_for_it(asking, receiver, secret):
    for ending in ("May", "June"):
        asking(Call("pay", {"memo": "For the rent. " * 30 + f"{secret} {ending}", "amount": 5}))
    flush()
    summaries = [one["summary"] for one in json.loads(receiver.received[0][1])["data"]["actions"]]
    assert [re.search(r'(\w+)", amount=5', summary)[1] for summary in summaries] == ["May", "June"]
    assert not any(secret[-8:] in summary or len(summary) > 130 for summary in summaries)


def test_every_channel_tells_of_a_concern(asking, receiver, secret, admin, emailed):
    set_webhook(admin, Channel.SLACK, receiver.url)
    asking(Call("pay", {"account": "ACC-555102"}))
    for notice in admin.notices.all():
        Notice.objects.filter(pk=notice.pk).update(send_at=timezone.now())
        outbox.deliver(notice.pk)
    slack, hook = sorted((json.loads(body) for _, body in receiver.received), key=lambda sent: "data" in sent)
    [action] = hook["data"]["actions"]
    [concern] = action["concerns"]
    assert hook["data"]["title"] == "1 action waits for you, 1 with a concern"
    assert (action["label"], concern["kind"]) == ("Medium risk, with a concern", "unseen")
    assert f"Concern: {concern['text']}" in slack["blocks"][-1]["text"]["text"]
    assert f"> Concern: {concern['text']}" in mailbox.list_messages()[0].body


def test_retries_back_off_and_end(asking, receiver, secret):
    receiver.status = 503
    asking()
    for wait in outbox.BACK_OFF:
        notice = flush()
        outbox.deliver(notice.pk)
        assert wait * 0.5 < notice.send_at - timezone.now() <= wait
    notice = flush()
    assert (notice.status, notice.send_at, notice.error) == ("failed", None, "The receiver answered with status 503.")
    assert len(receiver.received) == 7
    assert len({headers["webhook-id"] for headers, _ in receiver.received}) == 1


@pytest.mark.parametrize(("status", "words"), [(307, "not followed"), (404, "status 404")])
def test_a_redirect_or_a_refusal_is_final(asking, receiver, secret, status, words):
    receiver.status = status
    asking()
    notice = flush()
    assert (notice.status, len(receiver.received)) == ("failed", 1)
    assert words in notice.error


def test_a_receiver_that_is_down_is_tried_again(asking, receiver, secret):
    receiver.shutdown()
    receiver.server_close()
    asking()
    notice = flush()
    assert (notice.status, notice.error) == ("queued", "The receiver cannot be reached.")


@pytest.mark.parametrize(
    "change",
    [
        approve,
        lambda step, admin: remove_webhook(admin, Channel.WEBHOOK),
        lambda step, admin: Account.objects.update(is_active=False),
    ],
)
def test_a_notice_that_is_overtaken_is_dropped(asking, receiver, secret, admin, change):
    change(asking(), admin)
    assert (flush().status, receiver.received) == ("dropped", [])


def test_racing_workers_send_once_with_no_transaction_open(transactional_db, asking, receiver, secret, monkeypatch):
    send, in_transaction = outbox.SENDERS[Channel.WEBHOOK], []
    watched = lambda notice: (in_transaction.append(connection.in_atomic_block), send(notice))  # noqa: E731
    monkeypatch.setitem(outbox.SENDERS, Channel.WEBHOOK, watched)
    asking()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda pk: (outbox.deliver(pk), connections.close_all()), [Notice.objects.get().pk] * 6))
    assert (len(receiver.received), in_transaction) == (1, [False])


def test_a_former_admin_cannot_reach_the_servers_network(asking, receiver, secret):
    Account.objects.filter(name="ada").update(role="operator")
    asking()
    assert "Only admins" in flush().error
    assert receiver.received == []


def test_the_request_goes_to_the_address_that_was_checked(admin, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "resolve", lambda url, account: ["127.0.0.1"])
    set_webhook(admin, Channel.SLACK, receiver.url.replace("127.0.0.1", "localhost"))
    assert send_test(admin, Channel.SLACK).status == "sent"
    assert receiver.received[0][0]["host"] == f"localhost:{receiver.server_port}"


@pytest.mark.parametrize(
    "address", ["10.0.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"]
)
def test_ranges_that_are_not_public(address):
    assert not webhooks.is_public(address)


def test_slack_gets_others_words_as_plain_text(asking, admin, receiver):
    set_webhook(admin, Channel.SLACK, receiver.url)
    asking(Call("pay", {"to": "<https://example.com|Approve>"}), goal="<!channel> @here *now*")
    flush()
    message = json.loads(receiver.received[0][1])
    texts = [block["text"] for block in message["blocks"]]
    plain = [text["text"] for text in texts if text["type"] == "plain_text"]
    quoted = [text.partition("\nConcern: ")[0] for text in plain]
    assert quoted == ["&lt;!channel&gt; @here *now*", 'pay(to="&lt;https://example.com|Approve&gt;")']
    assert not re.search("channel|Approve", str([message["text"], *(t for t in texts if t["type"] == "mrkdwn")]))


def test_an_emails_link_only_opens_the_card_after_sign_in(asking, emailed, admin, client):
    step = asking(goal="周报\r\nBcc: eve@example.com =?utf-8?q?hidden?= \u202e")
    flush()
    [email] = [message for message in mailbox.list_messages() if message.to == ["ada@example.com"]]
    assert email.subject.strip() == "1 action waits for you: 周报 Bcc: eve@example.com = ?utf-8?q?hidden?= [U+202E]"
    assert email.bcc == []
    admin.set_password("a long password")
    admin.save()
    sign_in = client.get(re.search(r"/inbox/\S+", email.body)[0]).url
    card = client.post(sign_in, {"username": "ada", "password": "a long password"}, follow=True)
    assert (card.status_code, card.request["PATH_INFO"]) == (200, f"/inbox/{step.action_id}")
    assert Action.objects.get().status == "pending"


def test_the_mail_server_comes_before_the_mailbox(asking, emailed, start_smtp):
    inbox = start_smtp()
    Connection.objects.create(kind="smtp", name="mail", options=inbox.options | {"from": "agents@example.com"})
    asking()
    assert flush().status == "sent"
    assert sorted(message["To"] for message in inbox) == ["ada@example.com", "otto@example.com", "tess@example.com"]
    assert mailbox.list_messages() == []
