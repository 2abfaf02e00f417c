from django.core.mail import EmailMessage

from taskagent.tools.connections.mailbox import MailboxBackend, list_messages
from taskagent.tools.models import Connection


def test_it_is_offered_only_with_a_mailbox_connection(as_admin):
    assert 'href="/mailbox"' not in as_admin.get("/inbox").text
    Connection.objects.create(kind="mailbox", name="demo")
    assert 'href="/mailbox"' in as_admin.get("/inbox").text


def test_a_message_can_be_read_and_downloaded(as_operator):
    email = EmailMessage("Figures", "<b>Hello</b>", to=["a@example.com"], attachments=[("a.md", "# Up", "text/plain")])
    MailboxBackend().send_messages([email])
    url = f"/mailbox/{list_messages()[0].id}"
    assert url in as_operator.get("/mailbox").text
    page = as_operator.get(url).text
    assert "&lt;b&gt;Hello" in page
    assert f'hx-get="{url}/0/contents"' in page
    assert "<h1>Up</h1>" in as_operator.get(f"{url}/0/contents").text
    assert b"Subject: Figures" in as_operator.get(f"{url}.eml").content
    assert [as_operator.get(path).status_code for path in (f"{url}/0", f"{url}/1", "/mailbox/0.eml")] == [200, 404, 404]
