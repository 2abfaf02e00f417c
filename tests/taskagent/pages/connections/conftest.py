import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from taskagent.tools.mcp.pool import links_to
from tests.server import free_port


@pytest.fixture(autouse=True)
def _close_servers():
    yield
    links_to([])


@pytest.fixture
def add(as_admin):
    return lambda variety, **fields: as_admin.post(f"/settings/connections/new/{variety}", fields)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def mail_server():
    """The fields of a mail server whose password is " fictional pass"."""

    def authenticate(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b" fictional pass", handled=False)

    controller = Controller(object(), "127.0.0.1", free_port(), authenticator=authenticate, auth_require_tls=False)
    controller.start()
    yield {"host": "127.0.0.1", "port": controller.port, "security": "none", "username": "r", "from": "r@example.com"}
    controller.stop()


class Guarded(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.keys.append(self.headers["Authorization"])
        self.send_response_only(200 if self.headers["Authorization"] == "Bearer fictional-key" else 401)
        self.end_headers()


@pytest.fixture
def web_host():
    servers = []

    def start():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Guarded)
        server.keys, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
