"""A real mail server, on loopback."""

from contextlib import ExitStack
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.server import free_port


class Mailroom(list):
    """The messages that have arrived."""

    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def start_smtp():
    """Gives its handler back, with the `options` of a connection to it. Other keywords go to aiosmtpd."""

    def start(handler=None, password="", **keywords):
        def authenticate(server, session, envelope, mechanism, given):
            return AuthResult(success=given.password == password.encode(), handled=False)

        handler = Mailroom() if handler is None else handler
        if password:
            keywords |= {"authenticator": authenticate, "auth_require_tls": False}
        controller = Controller(handler, "127.0.0.1", free_port(), **keywords)
        controller.start()
        stack.callback(controller.stop)
        handler.options = {"host": "127.0.0.1", "port": controller.port, "security": "none"}
        return handler

    with ExitStack() as stack:
        yield start
