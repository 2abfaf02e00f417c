import re
import uuid
from html import unescape
from html.parser import HTMLParser

import pytest
from django.test import Client

from approvals.analysis import Call
from taskagent.tasks.engine.gate.present import present
from taskagent.tasks.engine.gate.propose import propose, tools_for
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.verbs.outside import present_call
from taskagent.tools.folder import Folder


@pytest.fixture(autouse=True)
def _shipped_rules(rules):
    pass


def signed_in(account):
    client = Client()
    client.force_login(account)
    return client


@pytest.fixture
def as_operator(operator):
    return signed_in(operator)


@pytest.fixture
def as_admin(admin):
    return signed_in(admin)


@pytest.fixture
def ask(robot):
    """Presents a call at the gate, as an outside agent does."""

    def presenting(tool="pay", args=None, task=None, **options):
        call = Call(tool, {"amount": 5} if args is None else args)
        return present_call(robot, uuid.uuid4().hex, call, task_id=task and task.pk, **options)

    return presenting


@pytest.fixture
def call(task):
    def run(tool, args, **place):
        proposal = propose(task.config, tools_for(task), tool, args, Folder(task.pk))
        with changing(task.pk) as locked:
            return present(locked, proposal, **place)

    return run


def words_of(html):
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


class Controls(HTMLParser):
    """What a browser would send for a page's controls if nobody touched them."""

    def __init__(self, html):
        super().__init__()
        self.values, self.open, self.is_disabled = {}, None, False
        self.feed(html)

    def handle_endtag(self, tag):
        self.is_disabled &= tag != "fieldset"

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.is_disabled |= tag == "fieldset" and "disabled" in attributes
        if self.is_disabled or "form" in attributes:
            self.open = None
            return
        if attributes.get("name") in ("varying", "remember") or (
            attributes.get("name") == "pick" and "checked" not in attributes
        ):
            return
        if tag == "input" and "name" in attributes and attributes.get("type") not in ("radio", "file"):
            self.values.setdefault(attributes["name"], []).append(attributes.get("value", ""))
        elif tag in ("textarea", "select"):
            self.open = (tag, attributes["name"])
        elif tag == "option" and "selected" in attributes and self.open:
            self.values[self.open[1]] = [attributes["value"]]

    def handle_data(self, text):
        if self.open and self.open[0] == "textarea":
            lines = text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\n")
            self.values[self.open[1]], self.open = [lines.replace("\n", "\r\n")], None


@pytest.fixture
def send(as_operator):
    """Sends a page's form back with some changes. The page is an address to open, or a response.

    On a card that has been read at leisure, it presses the main button, unless the changes name another.
    """

    def post(page, changes=()):
        url, html = (page, as_operator.get(page).text) if isinstance(page, str) else (None, page.text)
        if form := re.search(r'<form [^>]*action="([^"]*)"[^>]* data-redraws.*?</form>', html, re.DOTALL):
            url, html = unescape(form[1]), form[0]
        values = Controls(html).values
        if "drawn_at" in values:
            values |= {"drawn_at": 0} | ({} if "show" in changes else {"decision": values["mode"]})
        return as_operator.post(url, values | dict(changes))

    return post
