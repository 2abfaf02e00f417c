import pytest
from asgiref.sync import async_to_sync, sync_to_async
from asgiref.testing import ApplicationCommunicator

from taskagent import live
from taskagent.accounts.standing import deactivate
from taskagent.pages.socket import application

pytestmark = pytest.mark.django_db(transaction=True)
HOST = "localhost:8123"


@async_to_sync
async def converse(client, origin=f"http://{HOST}", host=HOST, then=None, heartbeat=True):
    """The socket's answer to the handshake, or else the next thing that it says after `then`."""
    headers = {"host": host, "origin": origin, "cookie": client.cookies.output(attrs=[], header="", sep=";")}
    encoded = [(name.encode(), value.encode()) for name, value in headers.items() if value]
    socket = ApplicationCommunicator(application, {"type": "websocket", "path": "/live", "headers": encoded})
    await socket.send_input({"type": "websocket.connect"})
    said = await socket.receive_output(10)
    if then:
        await sync_to_async(then)()
        if heartbeat:
            await socket.send_input({"type": "websocket.receive", "text": "{}"})
        said = await socket.receive_output(10)
    await socket.send_input({"type": "websocket.disconnect", "code": 1000})
    await socket.wait(10)
    return said


def test_an_operator_gets_pushes(as_operator):
    assert converse(as_operator, then=lambda: live.push("memory"))["text"] == '{"topic": "memory"}'


def test_the_public_url_is_accepted_behind_a_proxy(as_admin, settings):
    settings.PUBLIC_URL = "https://agents.example.com"
    assert converse(as_admin, origin=settings.PUBLIC_URL)["type"] == "websocket.accept"


def test_other_origins_are_refused(as_operator):
    for origin in ("", "null", "https://example.com", "http://localhost:9999"):
        assert converse(as_operator, origin)["type"] == "websocket.close"
    assert converse(as_operator, "http://example.com", host="example.com")["type"] == "websocket.close"


def test_strangers_and_agents_are_refused(client, robot):
    assert converse(client)["type"] == "websocket.close"
    client.force_login(robot)
    assert converse(client)["type"] == "websocket.close"


def test_signing_out_ends_the_socket(as_operator):
    assert converse(as_operator, then=as_operator.logout)["type"] == "websocket.close"


def test_deactivating_ends_the_socket_at_once(as_operator, admin, operator):
    assert converse(as_operator, then=lambda: deactivate(admin, operator), heartbeat=False)["type"] == "websocket.close"


def test_deactivating_someone_else_does_not(as_operator, admin, teammate):
    said = converse(as_operator, then=lambda: (deactivate(admin, teammate), live.push("memory")), heartbeat=False)
    assert said["text"] == '{"topic": "memory"}'
