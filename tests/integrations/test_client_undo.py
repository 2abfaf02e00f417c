import asyncio

import pytest

from taskagent.integrations.client import AsyncClient, Undo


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
