"""Short tasks whose history a provider could take amiss."""

import io
import json
from contextlib import ExitStack

import pytest
from PIL import Image

from memory.library.store import save_skill
from taskagent.tasks.verbs.ask_agent import ask_agent
from taskagent.tasks.verbs.submit import reply
from taskagent.tools.folder import store_blob
from tests import skills
from tests.desk import READS, TEXT, add_server
from tests.driving import answered, approve, pay, pending, run, start
from tests.providers import PROVIDERS, Anthropic, DeepSeek, OpenAIResponses
from tests.providers.server import Answer, answer_of

pytestmark = pytest.mark.usefixtures("ledger", "rules")

LOOK = ("find_invoice", {"number": "F-1"}, "To see it.")
AWKWARD = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "properties": {
        "$top": {"type": "integer", "exclusiveMinimum": 0},
        "filter[name]": {"$ref": "#/definitions/name"},
        "corner": {"type": "array", "items": [{"type": "number"}, {"type": "number"}]},
        "tags": {"type": "array"},
    },
    "anyOf": [{"required": ["$top"]}, {"required": ["filter[name]"]}],
    "not": {"required": ["nothing"]},
    "definitions": {"name": TEXT},
}


def finishes(task, provider):
    assert (provider.refusals, provider.lost) == ([], [])
    assert (task.status, task.result) == ("succeeded", "Done.")
    return [request for request in provider.requests if request.tools]


def kinds_in(request):
    return [part.kind for part in request.parts if part.kind in ("call", "result")]


def picture(kind, size):
    Image.new("RGB", size, "teal").save(file := io.BytesIO(), kind)
    return store_blob(file.getvalue())


def test_a_model_takes_over_from_a_skill(provider, operator):
    save_skill(skills.text(skills.LOOK, "{id: old, tool: ledger__open_archive, why: To see., args: {year: 1999}}"))
    provider.play([LOOK])
    first, _ = finishes(start(operator, "Pay ann"), provider)
    assert kinds_in(first) == ["call", "result"] * 2


def test_a_question_about_a_waiting_call_repeats_the_history_and_leaves_it_whole(provider, operator):
    provider.play([LOOK], ["I will pay.", LOOK, pay("ann"), pay("bob")], "From the invoice.", "As I said.")
    task = start(operator)
    for step, text in zip(pending(task), ("How do you know?", "Are you sure?"), strict=True):
        ask_agent(step, operator, text)
    assert [inquiry.answer for inquiry in answered(task)] == ["From the invoice.", "As I said."]
    for step in pending(task):
        approve(step, operator)
    _, made_the_call, *later = finishes(run(task), provider)
    assert [request.parts[: len(made_the_call.parts)] for request in later] == [made_the_call.parts] * 3
    assert [request.tools for request in later] == [made_the_call.tools] * 3


def test_each_format_takes_over_from_the_others(operator, settings, monkeypatch):
    with ExitStack() as stack:
        providers, task = [stack.enter_context(kind()) for kind in PROVIDERS], None
        for number, provider in enumerate(providers * 2):
            provider.configure(settings, monkeypatch)
            provider.play(["I will pay.", ("find_invoice", {"number": f"F-{number}"}), pay(f"payee{number}")])
            if task:
                approve(pending(task)[0], operator, comment="Go on.")
            task = run(task) if task else start(operator)
            assert (task.status, provider.refusals) == ("waiting", [])
            last = [request for request in provider.requests if request.tools][-1]
            assert kinds_in(last) == ["call", "call", "result", "result"] * number


def test_an_awkward_tool_is_offered_and_gets_its_own_arguments(provider, operator, home):
    name = "2nd.search/客户 " + "by_name_" * 8
    add_server(home, "crm", {})
    (home / "crm.json").write_text(json.dumps([[{"name": name, "inputSchema": AWKWARD, "annotations": READS}], ""]))

    def search(request):
        [(tool, schema)] = [(tool, schema) for tool, schema in request.tools.items() if "corner" in str(schema)]
        return [(tool, {key: 5 for key in schema["properties"] if "top" in key}, "To find them.")]

    provider.play(search)
    finishes(start(operator), provider)
    assert json.loads((home / "crm.jsonl").read_text()) == {"$top": 5}


def test_an_invented_tool_is_answered_and_the_task_goes_on(provider, operator):
    provider.play([("functions.look up/发票" + "x" * 130, {"number": "F-1"}), LOOK], [LOOK])
    requests = finishes(start(operator), provider)
    assert kinds_in(requests[-1]).count("result") == 3


@pytest.mark.parametrize("ending", ["broken", "dropped"])
def test_a_reply_that_is_broken_off_is_neither_the_result_nor_acted_on(provider, operator, ledger, ending):
    half = Answer("The total for the north is, as far as the invoices show it, " * 3, ending=ending)
    half_calls = answer_of([("find_invoice", {"number": f"F-{number}"}) for number in range(2, 6)], ending="dropped")
    provider.play(half, [LOOK], half_calls)
    task = start(operator)
    requests = finishes(task, provider)
    assert ledger.calls("find_invoice") == [{"number": "F-1"}]
    assert len(requests) == 4
    assert task.input_tokens > 0.8 * sum(request.tokens for request in requests)


def test_a_reply_that_is_cut_off_is_booked(provider, operator):
    provider.play(Answer("The total is", ending="length"))
    task = start(operator)
    requests = [request for request in provider.requests if request.tools]
    assert provider.refusals == []
    assert task.result != "The total is"
    assert task.input_tokens == sum(request.tokens for request in requests)


def test_a_tool_is_found_in_the_middle_of_a_task(provider, operator, home):
    add_server(home, "crm", {f"get_thing_{number}": "Gives a thing." for number in range(200)})
    found = [("find_tools", {"query": "crm__get_thing_7"}), LOOK]
    provider.play([LOOK], found, [("get_thing_7", {"id": "T-1"})], [("find_tools", {"query": "zip"})])
    requests = finishes(start(operator, "Settle the invoices. " + "Take care. " * 400), provider)
    assert ["crm__get_thing_7" in request.tools for request in requests] == [False, False, True, True, True]
    if isinstance(provider, Anthropic | OpenAIResponses):  # the others have no way to add a tool but at the start
        assert [request.cached for request in requests[1:]] == [request.tokens for request in requests[:-1]]


def test_a_finished_task_is_replied_to(provider, operator):
    provider.play([LOOK], "Done.", [LOOK])
    finishes(run(reply(start(operator), operator, "Look once more.")), provider)


def test_images_reach_a_model_that_sees_them(provider, operator):
    attachments = {"wide.bmp": picture("BMP", (8100, 20)), "logo.gif": picture("GIF", (30, 30))}
    provider.play([("read_file", {"path": "logo.gif"}), LOOK], [LOOK])
    requests = finishes(start(operator, attachments=attachments), provider)
    shown = [sum(part.kind == "image" for part in request.parts) for request in requests]
    assert shown == ([0, 0, 0] if isinstance(provider, DeepSeek) else [2, 3, 3])
