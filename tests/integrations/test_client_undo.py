import asyncio
from math import inf
from types import SimpleNamespace

import pytest

from taskagent.integrations.client import AsyncClient, Client, Unavailable, Undo


@pytest.fixture
def undone(live, person):
    """Asks for the latest call to be undone, and approves that."""
    return lambda: person.approve(live.api(f"/actions/{person.actions()[-1]['id']}/undo", {}))


def test_a_gated_function_is_undone_and_that_is_undone_in_turn(gate_client, rule, undone, key):
    rule("*_booking", "allow")
    booked = []

    class Desk:
        @gate_client.gate(undo=Undo("create_booking", {"room": "${{ args.room }}"}), undo_runner=key)
        def delete_booking(self, room):
            booked.remove(room)

    @gate_client.gate(undo=Undo(Desk.delete_booking, {"room": "${{ result.room }}"}), undo_runner=key)
    def create_booking(room):
        booked.append(room.title())
        return {"room": room.title()}

    create_booking("fir")
    assert gate_client.run_undos(Desk().delete_booking, runner=key) == []
    undone()
    assert gate_client.run_undos(create_booking, runner=key) == []
    for rooms in ([], ["Fir"]):
        (action,) = gate_client.run_undos(create_booking, Desk().delete_booking, runner=key)
        assert (action.status, booked) == ("succeeded", rooms)
        undone()


def test_an_async_client_runs_both_kinds_of_function_and_reports_a_failure(agent_env, rule, undone, key):
    rule("*_booking", "allow")
    client = AsyncClient()

    def free_room(room):
        return f"{room} is free"

    async def lock_room(room):
        raise LookupError(f"There is no {room}")

    for inverse in (free_room, lock_room):
        undo = Undo(inverse, {"room": "${{ args.room }}"})
        client.gate(name="create_booking", undo=undo, undo_runner=key)(lambda room: None)("Fir")
        undone()
    done = asyncio.run(client.run_undos(free_room, lock_room, runner=key))
    assert [(one.result, one.error) for one in done] == [("Fir is free", ""), (None, "LookupError: There is no Fir")]


def test_looking_for_undos_outlasts_an_outage_until_its_time_is_up(agent_env, dead_url, monkeypatch):
    pauses = []
    monkeypatch.setattr("taskagent.integrations.client._left", lambda deadline: deadline == inf and len(pauses) < 2)
    monkeypatch.setattr("taskagent.integrations.client.time", SimpleNamespace(sleep=pauses.append, monotonic=float))
    with pytest.raises(Unavailable):
        Client(dead_url, patience=0).run_undos(lambda: None, seconds=None)
    assert len(pauses) == 2
