"""What the demo's mailbox has received."""

from django.conf import settings
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from taskagent.pages.access import SignedIn, for_operators
from taskagent.pages.attachments import Attachment, show_contents
from taskagent.pages.files import serve
from taskagent.tools.connections.mailbox import Message, list_messages, read_message

MAX_LISTED = 50


@for_operators
def messages(request: SignedIn) -> HttpResponse:
    return render(request, "mailbox/mailbox.html", {"emails": list_messages(MAX_LISTED), "limit": MAX_LISTED})


@for_operators
def message_page(request: SignedIn, key: str) -> HttpResponse:
    email = _find(key)
    return render(request, "mailbox/message.html", {"email": email, "attachments": _attachments(email)})


@for_operators
def attachment(request: SignedIn, key: str, index: int) -> HttpResponse:
    file = _find(key, index).attachments[index]
    return serve(file.name, file.content)


@for_operators
def attachment_contents(request: SignedIn, key: str, index: int) -> HttpResponse:
    email = _find(key, index)
    return show_contents(request, _attachments(email), index, email.attachments[index].content)


@for_operators
def eml(request: SignedIn, key: str) -> HttpResponse:
    name = f"{_find(key).id}.eml"
    return serve(name, (settings.HOME / "mailbox" / name).read_bytes())


def _find(key: str, attachment: int = -1) -> Message:
    """The message, if it has an attachment at that index."""
    if (message := read_message(key)) and attachment < len(message.attachments):
        return message
    raise Http404


def _attachments(email: Message) -> list[Attachment]:
    def listed(index: int, name: str, size: int) -> Attachment:
        urls = (reverse(view, args=[email.id, index]) for view in ("message-file", "message-file-contents"))
        return Attachment(f"{email.id}-{index}", name, size, *urls)

    return [listed(index, file.name, len(file.content)) for index, file in enumerate(email.attachments)]
