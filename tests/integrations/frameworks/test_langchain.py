from contextlib import nullcontext

import pytest

PROMPT = {"messages": [("user", "Announce it")]}


def test_the_documented_agent_runs_an_allowed_read_unasked(langchain, run_snippets, person):
    from langchain_core.tools import tool

    @tool
    def mailbox(to: str) -> str:
        """Counts mail."""
        return "3 messages"

    mailbox.metadata = {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}}
    model = langchain.model(["ana"], tool="mailbox")
    agent = run_snippets("integrations.md", "create_agent", model=model, tools=[mailbox])["agent"]

    assert agent.invoke(PROMPT)["messages"][2].text == "3 messages"
    assert [action["status"] for action in person.actions()] == ["succeeded"]


def test_an_interrupt_passes_through_the_documented_node_and_repeats_no_other_call(langchain, run_snippets, person):
    from langchain_core.messages import AIMessage, ToolMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.types import Command, interrupt

    def send_letter(to: str) -> Command:
        """Posts a letter."""
        return Command(update={"messages": [ToolMessage(f"{interrupt('Class?')} to {to}", tool_call_id="1")]})

    node = run_snippets("integrations.md", "ToolNode", tools=[langchain.send_email, send_letter])["node"]
    graph = StateGraph(MessagesState).add_node("tools", node).set_entry_point("tools").compile(InMemorySaver())
    calls = [
        {"name": name, "args": {"to": "ana"}, "id": str(n)} for n, name in enumerate(["send_email", "send_letter"])
    ]
    thread = {"configurable": {"thread_id": "1"}}
    person.will(lambda action: person.approve(action, args={"to": "bo"}))

    assert graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, thread)["__interrupt__"][0].value == "Class?"
    _, email, letter = graph.invoke(Command(resume="First class"), thread)["messages"]

    assert langchain.sent == ["bo"]
    assert email.text.startswith("Sent to bo")
    assert letter.text == 'First class to bo\n\nsend_letter was approved with changed arguments: {"to": "bo"}'
    assert sorted(action["status"] for action in person.actions()) == ["failed", "succeeded", "succeeded"]


def test_a_failure_is_raised_and_stored(langchain, person):
    person.will(person.approve)
    with pytest.raises(ValueError, match="full"):
        langchain.run(["bounce@example.com"])

    assert langchain.heard(None, langchain.thread) == "ValueError: The mailbox is full"
    assert langchain.sent == ["bounce@example.com"]


def test_a_call_that_was_cut_off_does_not_run_again(langchain, person):
    def send_email(to: str) -> str:
        """Sends the announcement."""
        langchain.sent.append(to)
        raise SystemExit

    langchain.send_email = send_email
    person.will(person.approve)
    with pytest.raises(SystemExit):
        langchain.run(["ana@example.com"])

    assert "outcome is unknown" in langchain.heard(None, langchain.thread)
    assert langchain.sent == ["ana@example.com"]


@pytest.mark.parametrize(
    ("deed", "status", "result"),
    [
        ("raises", "failed", "ValueError: Too rude"),
        ("rewrites", "succeeded", "Withheld."),
        ("interrupts", "running", None),
    ],
)
def test_a_task_ends_as_the_last_middleware_leaves_the_run(langchain, person, live, deed, status, result):
    from langchain.agents.middleware import after_agent
    from langgraph.types import interrupt

    @after_agent
    def moderate(state, runtime):
        if deed == "raises":
            raise ValueError("Too rude")
        return {"messages": [("ai", "Withheld.")]} if deed == "rewrites" else interrupt("Publish it?")

    person.will(person.approve)
    langchain.build(["ana@example.com"], others=[moderate])
    with pytest.raises(ValueError, match="rude") if deed == "raises" else nullcontext():
        langchain.invoke(PROMPT, langchain.thread)

    task = live.api(f"/tasks/{person.actions()[0]['task']}")
    assert (task["status"], task["result"]) == (status, result)
