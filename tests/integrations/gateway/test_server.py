import asyncio
from dataclasses import replace
from functools import partial

import mcp
import pytest
from mcp.shared.exceptions import MCPError

from taskagent.integrations.client import Client
from taskagent.integrations.gateway.answers import NOTICE, admitting_notice
from tests.server import until

pytestmark = pytest.mark.anyio


def said(result):
    return "\n".join(block.text for block in result.content)


def branch(agent, repository, name="idea", **options):
    return agent.call_tool("git__git_create_branch", repository.args(branch_name=name), **options)


async def test_tools_keep_their_schemas_and_annotations(connect, upstream):
    async with connect() as agent:
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
    assert {"recall", "note", "git__git_status"} < tools.keys()
    assert tools["git__git_commit"].input_schema == upstream.find("git__git_commit").listed["inputSchema"]
    assert tools["git__git_status"].annotations.read_only_hint
    assert tools["git__git_reset"].annotations.destructive_hint


async def test_tools_of_the_same_name_are_both_offered(connect, folder):
    (folder / "a.txt").write_text("plums")
    async with connect() as agent:
        names = [tool.name for tool in (await agent.list_tools()).tools if tool.name.endswith("__read_text_file")]
        results = [await agent.call_tool(name, {"path": str(folder / "a.txt")}) for name in names]
    assert len(set(names)) == 2
    assert [said(result) for result in results] == ["plums", "plums"]


async def test_a_session_is_one_task_with_outcomes_and_notes(connect, repository, person, live):
    async with connect(goal="Look around") as agent:
        status = await agent.call_tool("git__git_status", repository.args())
        failed = await agent.call_tool("git__git_show", repository.args(revision="nowhere"))
        await agent.call_tool("note", {"text": "The tree is clean."})
    first, second = person.actions()
    assert "On branch main" in said(status)
    assert (first["status"], first["result"]) == ("succeeded", said(status))
    assert failed.is_error
    assert (second["status"], second["task"]) == ("failed", first["task"])
    assert live.api(f"/tasks/{first['task']}")["goal"] == "Look around"
    assert "The tree is clean." in str(live.api(f"/tasks/{first['task']}/events"))


async def test_recall(connect, live):
    live.api("/memories", {"kind": "fact", "text": "Quince branches are named after the harvest."}, "admin")
    async with connect() as agent:
        assert "after the harvest" in said(await agent.call_tool("recall", {"query": "name quince branches"}))


async def test_bad_calls_are_explained_and_ask_nobody(connect, repository, person):
    async with connect() as agent:
        assert "branch_name" in said(await agent.call_tool("git__git_create_branch", repository.args()))
        assert "needs some text" in said(await agent.call_tool("note", {"text": 3}))
        with pytest.raises(MCPError, match="no tool named git_status"):
            await agent.call_tool("git_status", {})
    assert person.actions("pending") == []


async def test_a_held_call_gives_progress_and_runs_once_approved(connect, repository, person):
    notices = asyncio.Queue()

    async def on_progress(progress, total, message):
        notices.put_nowait(message)

    async with connect() as agent:
        call = asyncio.create_task(branch(agent, repository, progress_callback=on_progress))
        while "Approval is pending" not in (notice := await notices.get()):
            pass
        assert repository.branches == ["main"]
        assert person.approve()["url"] in notice
        result = await call
    assert not result.is_error
    assert "edited" not in said(result)
    assert repository.branches == ["idea", "main"]


async def test_retries_after_the_hold_are_the_same_action(connect, repository, person):
    async with connect(hold=0.1) as agent:
        for _ in range(2):
            assert "Approval is pending" in said(await branch(agent, repository))
        person.approve()
        assert repository.branches == ["main"]
        assert not (await branch(agent, repository)).is_error
        assert [action["status"] for action in person.actions()] == ["succeeded"]
        assert "Approval is pending" in said(await branch(agent, repository))


async def test_an_approval_that_a_new_rule_overtakes_is_waited_for_again(connect, repository, person, rule):
    async with connect(hold=0) as agent:
        await branch(agent, repository)
        person.approve()
        rule("git__git_create_branch", "ask", "critical")
        assert "Approval is pending" in said(await branch(agent, repository))
        person.approve(args=repository.args(branch_name="plan"))
        assert "edited" in said(await branch(agent, repository))
    assert (repository.branches, len(person.actions())) == (["main", "plan"], 1)


async def test_a_named_session_outlasts_its_gateway(connect, repository, person, key):
    async with connect(hold=0, session=key) as agent:
        await branch(agent, repository)
    person.approve()
    async with connect(hold=0, session=key) as agent:
        assert not (await branch(agent, repository)).is_error
    assert [action["status"] for action in person.actions()] == ["succeeded"]


async def test_a_rejection_between_retries_reaches_the_model(connect, repository, person):
    async with connect(hold=0) as agent:
        await branch(agent, repository)
        person.reject(comment="Work on main.")
        result = await branch(agent, repository)
    assert result.is_error
    assert "Work on main." in said(result)
    assert repository.branches == ["main"]


async def test_an_edit_reaches_the_tool_and_the_model(connect, folder, person):
    args = {"path": str(folder / "plan.txt"), "content": "Monday"}
    async with connect(hold=0) as agent:
        await agent.list_tools()
        await agent.call_tool("files__write_file", args)
        person.approve(args=args | {"content": "Tuesday"}, comment="Monday is a holiday.")
        result = await agent.call_tool("files__write_file", args)
    assert (folder / "plan.txt").read_text() == "Tuesday"
    for text in (said(result), result.structured_content[NOTICE]):
        assert '"content": "Tuesday"' in text
        assert "Monday is a holiday." in text


def test_an_output_schema_that_might_forbid_a_notice_is_not_offered():
    assert admitting_notice({"type": "object", "$ref": "#/$defs/Result"}) is None


@pytest.fixture
def slow_commit(repository):
    """A commit notes that it runs, and then waits until it is released."""
    hook, runs, release = (repository.path / ".git" / name for name in ("hooks/pre-commit", "runs", "release"))
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\necho run >>{runs}\nuntil [ -e {release} ]; do sleep 0.02; done\n")
    hook.chmod(0o755)
    (repository.path / "a.txt").write_text("plums")
    repository.git("add", "a.txt")
    yield runs, release
    release.touch()


@pytest.mark.parametrize("retries_in_mid_call", [True, False])
async def test_a_call_runs_once_if_the_client_gives_up(connect, repository, person, slow_commit, retries_in_mid_call):
    runs, release = slow_commit
    async with connect(hold=0) as agent:
        commit = partial(agent.call_tool, "git__git_commit", repository.args(message="Second"))
        await commit()
        person.approve()
        try:
            abandoned = asyncio.create_task(commit())
            await asyncio.to_thread(until, runs.exists)
            abandoned.cancel()
            await asyncio.wait([abandoned])
            if retries_in_mid_call:
                with pytest.raises(MCPError):
                    await commit(read_timeout_seconds=0.1)
            await agent.list_tools()
        finally:
            release.touch()
        await asyncio.to_thread(until, lambda: person.actions("succeeded"))
        result = await commit()
    assert "committed" in said(result)
    assert "not run a second time" in said(result)
    assert runs.read_text() == "run\n"
    assert len(person.actions()) == 1


async def test_with_the_server_down_nothing_runs(connect, repository, dead_url):
    async with connect(url=dead_url) as agent:
        results = [await branch(agent, repository), await agent.call_tool("git__git_status", repository.args())]
    assert all(result.is_error and "did not run" in said(result) for result in results)
    assert repository.branches == ["main"]


async def test_an_approved_call_waits_for_a_server_that_went_down(gateway, repository, person, live, dead_url):
    served = gateway(hold=0, url=live.url)
    async with mcp.Client(served.mcp) as agent:
        await branch(agent, repository)
        person.approve()
        served._client.url = dead_url
        assert "cannot be reached" in said(await branch(agent, repository))
        assert repository.branches == ["main"]
        served._client.url = live.url
        assert not (await branch(agent, repository)).is_error
    assert len(person.actions()) == 1


async def test_an_outcome_outlasts_an_outage(gateway, repository, person, live, dead_url, slow_commit):
    runs, release = slow_commit
    served = gateway(url=live.url)
    person.will(person.approve)
    async with mcp.Client(served.mcp) as agent:
        commit = asyncio.create_task(agent.call_tool("git__git_commit", repository.args(message="Second")))
        await asyncio.to_thread(until, runs.exists)
        served._client._send = partial(_lose_one_request, served._client, [dead_url])
        release.touch()
        assert "committed" in said(await commit)
    assert until(lambda: person.actions("succeeded"))


def _lose_one_request(client, dead_urls, request):
    return Client(dead_urls.pop() if dead_urls else client.url)._send(request)


async def test_a_call_without_an_answer_is_not_called_failed(
    connect, upstream, repository, person, slow_commit, monkeypatch
):
    session = upstream.find("git__git_commit").link._session
    monkeypatch.setattr(session, "server", replace(session.server, timeout=0.2))
    person.will(person.approve)
    async with connect() as agent:
        result = await agent.call_tool("git__git_commit", repository.args(message="Second"))
    assert "may have taken effect" in said(result)
    assert [action["status"] for action in person.actions()] == ["unknown", "pending"]


async def test_an_allowed_write_is_not_repeated_unasked_after_a_restart(connect, repository, person, rule):
    rule("git__git_create_branch", "allow")
    async with connect(hold=0) as agent:
        assert not (await branch(agent, repository)).is_error
    repository.git("branch", "--delete", "idea")
    async with connect(hold=0) as agent:
        assert "Approval is pending" in said(await branch(agent, repository))
    assert repository.branches == ["main"]
    assert "repeats" in person.pending()[0]["why"]


async def test_the_model_is_told_of_the_cap_on_waiting_calls(at_cap, connect, repository):
    async with connect() as agent:
        answer = await agent.call_tool("git__git_create_branch", repository.args(branch_name="more"))
    assert said(answer).startswith("The call did not run. This token already has 0 calls waiting")
    assert repository.branches == ["main"]


async def test_a_held_call_does_not_run_and_is_pending_once_taken_back(connect, folder, person, rule):
    rule("files__write_file", "ask", hold=300)
    args = {"path": str(folder / "plan.txt"), "content": "Monday"}
    async with connect(hold=0) as agent:
        await agent.call_tool("files__write_file", args)
        action = person.approve()
        assert "held back by its rule" in said(await agent.call_tool("files__write_file", args))
        person.take_back(action)
        assert "Approval is pending" in said(await agent.call_tool("files__write_file", args))
    assert (len(person.actions()), (folder / "plan.txt").exists()) == (1, False)
