import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from taskagent.tools.mcp.pool import links_to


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
def mail_server(start_smtp):
    """The fields of a mail server whose password is " fictional pass"."""
    return start_smtp(password=" fictional pass").options | {"username": "r", "from": "r@example.com"}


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
