import asyncio
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from taskagent.integrations import client as module
from taskagent.integrations.client import AlreadyRan, AsyncClient, Client, Refused, Rejected, StillPending, Unavailable


def test_an_allowed_call_runs_and_is_recorded(gate_client, person):
    @gate_client.gate
    def get_weather(city, days=2):
        return {"city": city, "until": date(2030, 1, days)}

    assert get_weather("Oslo")["until"] == date(2030, 1, 2)
    [action] = person.actions("succeeded")
    assert action["args"] == {"city": "Oslo", "days": 2}
    assert action["result"] == {"city": "Oslo", "until": "2030-01-02"}


def test_a_task_can_say_what_today_means(gate_client, person):
    task = gate_client.open_task("Book a van for tomorrow", now=datetime.fromisoformat("2031-03-04T23:30-08:00"))
    person.will(person.approve)
    gate_client.gate(name="book_van", task=task)(lambda day: "Booked.")("2031-03-05")
    [action] = person.actions("succeeded")
    assert [source["origin"] for source in action["sources"]] == ["goal"]


@dataclass
class Parcel:
    due: date
    label: Path


def test_edits_reach_the_function_in_the_callers_types(gate_client, person):
    class Courier:
        @gate_client.gate
        def send_parcel(self, parcel, /, *stops, sealed, **extras):
            return self, parcel, stops, sealed, extras

    edit = {"parcel": {"due": "2030-02-02", "label": "a.pdf"}, "stops": ["Bergen", "Oslo"], "sealed": True}
    person.will(lambda action: person.approve(action, args=action["args"] | edit))
    courier = Courier()
    ran = courier.send_parcel(Parcel(date(2030, 1, 1), Path("a.pdf")), "Oslo", sealed=False, weight=2)
    assert ran == (courier, Parcel(date(2030, 2, 2), Path("a.pdf")), ("Bergen", "Oslo"), True, {"weight": 2})


def test_an_edited_mapping_keeps_its_keys(gate_client, person):
    person.will(lambda action: person.approve(action, args={"prices": {"1": "2.50"}}))
    assert gate_client.gate(name="set_prices")(lambda prices: prices)({1: Decimal(3)}) == {1: Decimal("2.50")}


def test_a_rejection_carries_its_reason(gate_client, person):
    sent = []
    person.will(lambda action: person.reject(action, "Wrong list."))
    with pytest.raises(Rejected, match="Wrong list"):
        gate_client.gate(name="send_email")(lambda to: sent.append(to))("all@example.com")
    assert sent == []


def test_a_call_that_a_skill_gave_is_presented_as_the_skills(gate_client, person, live):
    run = {"goal": "Water B-1", "accepted": True, "steps": [{"tool": "open_valve", "args": {"bed": "B-1"}}]}
    for path, body in (("/runs", run), ("/learn", {})):
        live.api(path, body, who="admin")
    move = gate_client.next_move("Water B-2")
    given, own = (
        gate_client.present(move["tool"], args, key=f"water {args}") for args in (move["args"], {"bed": "B-3"})
    )
    assert ("is on probation" in given.why, "is on probation" in own.why) == (True, False)


def test_an_exception_is_reported_and_raised(gate_client, person):
    @gate_client.gate
    def get_ratio(parts):
        return 1 / parts

    with pytest.raises(ZeroDivisionError):
        get_ratio(0)
    assert person.actions("failed")[0]["error"] == "ZeroDivisionError: division by zero"


class ReadTimeout(Exception):
    """As HTTP libraries have."""


def wrapping(cause):
    error = RuntimeError("The payment failed.")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ValueError("No such payee"), "failed"),
        (ConnectionRefusedError(), "failed"),
        (KeyboardInterrupt(), "unknown"),
        (wrapping(ReadTimeout()), "unknown"),
        (wrapping(ConnectionResetError()), "unknown"),
        (ExceptionGroup("Some failed", [TimeoutError()]), "unknown"),
    ],
)
def test_an_exception_that_cuts_a_write_short_leaves_it_unknown(gate_client, person, key, error, status):
    @gate_client.gate
    def send_money(to):
        raise error

    person.will(person.approve)
    with pytest.raises(type(error)):
        send_money(key)
    assert person.actions()[0]["status"] == status


def test_a_cancelled_write_is_unknown_at_once(agent_env, person, key):
    @AsyncClient().gate
    async def send_money(to):
        asyncio.current_task().cancel()
        await asyncio.Event().wait()

    person.will(person.approve)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(send_money(key))
    assert [(action["tool"], action["status"]) for action in person.actions()] == [
        ("send_money", "unknown"),
        ("ask_person", "pending"),
    ]


def test_a_key_runs_once_even_when_raced(gate_client, key):
    runs = []

    @gate_client.gate(key=lambda order: order)
    def get_order(order):
        runs.append(order)
        return "shipped"

    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(get_order, key) for _ in range(3)]
    assert sorted(type(call.exception()).__name__ for call in calls) == ["AlreadyRan", "AlreadyRan", "NoneType"]
    with pytest.raises(AlreadyRan) as again:
        get_order(key)
    assert (runs, again.value.action.result) == ([key], "shipped")


def test_a_running_call_is_not_cleared_again(gate_client, key):
    gate_client.clear("get_order", {}, key=key)
    with pytest.raises(AlreadyRan, match="running"):
        gate_client.clear("get_order", {}, key=key)


def test_a_call_that_timed_out_is_found_again(gate_client, person, key):
    with pytest.raises(StillPending) as waiting:
        gate_client.clear("send_email", {"to": "a@example.com"}, key=key, timeout=0)
    assert gate_client.find(key).id == waiting.value.action.id
    assert gate_client.find(f"{key}&other") is None
    person.approve()
    assert gate_client.clear("send_email", {"to": "a@example.com"}, key=key).id == waiting.value.action.id


def test_async_calls_wait_side_by_side(agent_env, person):
    @AsyncClient().gate
    async def send_text(number):
        return number

    async def send_all():
        calls = asyncio.gather(*map(send_text, range(3)))
        for action in await asyncio.to_thread(person.pending, 3):
            person.approve(action, args={"number": action["args"]["number"] + 10})
        return await calls

    assert asyncio.run(send_all()) == [10, 11, 12]
    assert len(person.actions("succeeded")) == 3


@pytest.mark.parametrize("result", [object(), float("nan"), "a\0b\ud800", "é" * 2_000_000], ids=range(4))
def test_any_result_is_recorded(gate_client, key, result):
    assert gate_client.report(gate_client.clear("get_thing", {}, key=key), result).status == "succeeded"


def test_what_cannot_be_shown_does_not_run(gate_client):
    with pytest.raises(Refused, match="has no JSON form"):
        gate_client.gate(name="get_thing")(lambda thing: pytest.fail("it ran"))(object())
    with pytest.raises(TypeError, match="generator"):
        gate_client.gate(lambda: (yield))


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [("example.com", "t", "_URL"), ("http://example.com:x", "t", "_URL"), ("http://example.com", "a\nb", "_TOKEN")],
)
def test_bad_settings_are_named(url, token, cause):
    with pytest.raises(Refused, match=cause):
        Client(url, token)


def test_it_fails_closed(live, dead_url):
    with pytest.raises(Unavailable, match=dead_url):
        Client(dead_url, "token", patience=0.1).gate(lambda: pytest.fail("it ran"))()
    with pytest.raises(Refused, match="valid token"):
        Client(live.url, "token").me()


def test_the_file_works_alone_and_imports_little(agent_env, tmp_path):
    shutil.copy(module.__file__, tmp_path / "taskagent_client.py")
    program = (
        "import sys, taskagent_client;"
        "print({'asyncio', 'inspect', 'ssl', 'logging'} & {*sys.modules}, taskagent_client.Client().me()['role'])"
    )
    assert subprocess.check_output([sys.executable, "-SE", "-c", program], cwd=tmp_path, text=True) == "set() agent\n"


def test_the_manual_runs(run_snippets, person, live, monkeypatch):
    monkeypatch.setitem(sys.modules, "taskagent_client", module)
    person.will(person.approve)
    names = run_snippets("reference/python-client.md")
    assert live.api(f"/tasks/{names['task']}")["status"] == "succeeded"
    assert {action["status"] for action in person.actions()} == {"succeeded"}
    assert names["move"]["status"] == "abstain"


def test_a_hold_is_waited_out_and_a_call_that_was_taken_back_runs_as_approved_again(
    gate_client, person, rule, key, live
):
    rule(tool := f"send_{key}", "ask", hold=300)

    def think_again():
        person.take_back(person.approve())
        rule(tool, "ask", hold=1)
        with closing(sqlite3.connect(live.home / "taskagent.sqlite3", timeout=30)) as database, database:
            shorten = "UPDATE approvals_revision SET hold_seconds = 1 WHERE rule_name LIKE ?"
            database.execute(shorten, [f"{key}%"])  # an edit keeps the hold that its card showed
        person.approve(args={"amount": 3})

    with ThreadPoolExecutor() as pool:
        thought = pool.submit(think_again)
        assert gate_client.gate(name=tool, timeout=60)(lambda amount: amount)(300) == 3
    thought.result()
