import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread, Timer

import pytest

from taskagent.integrations.client import Client, Refused
from tests.server import Server, until


@contextmanager
def serving(answer):
    """`answer(request)` gives a status, headers and a body, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := answer(self):
                status, headers, body = reply
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def relayed(live, request):
    response = live.http.request(request.command, request.path, content=request.body, headers=dict(request.headers))
    return response.status_code, {}, response.content


def test_a_redirect_is_not_followed():
    followed = []
    with (
        serving(followed.append) as elsewhere,
        serving(lambda request: (307, {"Location": elsewhere}, b"")) as url,
        pytest.raises(Refused, match=f"redirects to {elsewhere}"),
    ):
        Client(url, "token").me()
    assert followed == []


@pytest.mark.parametrize("tool", ["get_stock", "send_stock"])
def test_losing_each_first_answer_repeats_nothing(live, person, tool):
    seen, runs = set(), []

    def lose_the_first(request):
        reply = relayed(live, request)
        return reply if (request.path, request.body) in seen else seen.add((request.path, request.body))

    person.will(person.approve)
    with serving(lose_the_first) as url:
        client = Client(url, live.token("agent"))
        task = client.open_task("Count the stock")
        client.gate(name=tool, task=task)(lambda item: runs.append(item))("tea")
        client.finish(task, "Counted.")
    assert runs == ["tea"]
    assert [action["status"] for action in person.actions()] == ["succeeded"]


def test_a_busy_server_is_asked_again(live):
    refusals = [(429, {"Retry-After": "0"}, b"{}"), (502, {}, b"<h1>Bad gateway</h1>")]
    with serving(lambda request: refusals.pop() if refusals else relayed(live, request)) as url:
        assert Client(url, live.token("agent")).me()["role"] == "agent"


def test_a_pause_is_waited_out(live, person):
    refusals = [(409, {"Retry-After": "0"}, b"{}")] * 2

    def paused(request):
        return refusals.pop() if refusals and request.path.endswith("claim") else relayed(live, request)

    person.will(person.approve)
    with serving(paused) as url:
        assert Client(url, live.token("agent")).gate(name="send_stock")(lambda: 7)() == 7
    assert refusals == []


def test_a_lost_report_keeps_the_result(live, caplog):
    with serving(lambda request: None if request.path.endswith("outcome") else relayed(live, request)) as url:
        assert Client(url, live.token("agent"), patience=0.1).gate(name="get_stock")(lambda: 7)() == 7
    assert "was not recorded" in caplog.text


def test_it_outlives_the_server_while_waiting_and_while_reporting(live, tmp_path, key):
    runs, has_run = [], Event()
    with Server(tmp_path / "restarted") as server, ThreadPoolExecutor() as pool:
        with closing(sqlite3.connect(live.home / "taskagent.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(server.home / "taskagent.sqlite3")])
        server.tokens = live.tokens
        client = Client(server.url, server.token("agent"))

        @client.gate(key=lambda to: key, timeout=90)
        def send_invoice(to):
            runs.append(to)
            server.kill()
            has_run.set()
            return "sent"

        server.start()
        call = pool.submit(send_invoice, "a@example.com")
        action = until(lambda: client.find(key))
        server.kill()
        server.start()
        server.decide(action._asdict())
        assert has_run.wait(60)
        server.start()
        assert (call.result(), runs, client.find(key).result) == ("sent", ["a@example.com"], "sent")


@pytest.mark.parametrize("is_quick", [False, True])
def test_a_call_that_its_claim_asks_about_again_runs_as_finally_approved(live, person, rule, key, is_quick):
    """If the person `is_quick`, the call is approved again before the client has seen it pending."""
    claims, tool = [], f"send_{key}"

    def approve_then_tighten(request):
        if request.path.endswith("claim") and not claims:
            rule(tool, "ask", "critical")
            claims.append(relayed(live, request))
            approve = partial(person.approve, args={"amount": 3})
            approve() if is_quick else Timer(0.1, approve).start()
            return claims[0]
        reply = relayed(live, request)
        if request.path.endswith("actions"):
            person.approve()
        return reply

    with serving(approve_then_tighten) as url:
        assert Client(url, live.token("agent")).gate(name=tool, timeout=60)(lambda amount: amount)(5) == 3
    assert (claims[0][0], [action["status"] for action in person.actions()]) == (409, ["succeeded"])
