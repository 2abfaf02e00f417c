"""`taskagent serve` works through 40 steps, with parallel calls, an edit, a rejection, a kill and a fold."""

from itertools import pairwise

import pytest

from tests.ledger import Ledger
from tests.providers import PROVIDERS, Anthropic, DeepSeek, Gemini, GeminiByUrl, OpenAIChat, OpenAIResponses
from tests.providers.month_end import CALLS, CONSTRAINT, EDIT, GOAL, REJECTION, RESULT, close_the_month, is_learning

CONTEXT = 16_000  # small enough for a fold
# Of a million tokens of input and of output. All but DeepSeek's are list prices, which taskagent has to find.
PRICES = {Anthropic: (4, 20), OpenAIResponses: (2, 10), Gemini: (1.5, 9), GeminiByUrl: (1.5, 9), OpenAIChat: (5, 30)}
OWN_PRICES = {"INPUT_PRICE": "3", "CACHED_PRICE": "0.1", "OUTPUT_PRICE": "9"}


@pytest.mark.parametrize(
    "provider",
    [pytest.param(kind, marks=() if kind in (Anthropic, Gemini) else pytest.mark.thorough) for kind in PROVIDERS],
    ids=lambda kind: kind.__name__,
    indirect=True,
)
def test_a_month_end_is_never_refused(server, provider, start_smtp):
    provider.context = CONTEXT
    options = {"CONTEXT": str(CONTEXT)} | (OWN_PRICES if isinstance(provider, DeepSeek) else {})
    server.env |= {f"TASKAGENT_MODEL_{name}": value for name, value in options.items()}
    mailroom = start_smtp()

    task, cards = close_the_month(server, provider, mailroom.options["port"])

    assert provider.refusals == []
    assert (task["status"], task["result"]) == ("succeeded", RESULT)
    check_the_work(server, task, cards, mailroom)
    requests = [request for request in provider.requests if not is_learning(request)]
    check_the_voices([request for request in requests if request.tools])
    check_the_history(requests, is_bound=isinstance(provider, Anthropic))
    check_the_bill(task["usage"], provider, requests)


def check_the_work(server, task, cards, mailroom):
    actions = server.api(f"/actions?task={task['id']}")["items"][::-1]
    steps = [action for action in actions if action["tool"] != "find_tools"]
    assert [step["reason"] for step in steps] == [call.reason for call in CALLS]
    assert len(steps) == 40
    assert [step["status"] for step in steps if step["status"] != "succeeded"] == ["rejected"]
    assert len({card["reason"] for card in cards}) == len(cards) >= 5
    paid = [(call["payee"], call["amount"]) for call in Ledger(server.home).calls("pay")]
    assert paid == [("Alder Paper", 120), ("Birch Print", 430)]
    [mail] = mailroom
    assert [file.get_filename() for file in mail.iter_attachments()] == ["november.md", "open-invoices.xlsx"]


def check_the_voices(requests):
    assert all(GOAL in request.text("system") and CONSTRAINT in request.text("system") for request in requests)
    first = next(request for request in requests if REJECTION in request.text())
    assert [part.kind for part in first.parts[-2:]] == ["result", "user"]
    for words in (EDIT, REJECTION):
        assert words in first.parts[-1].text
        assert words in requests[-1].text("user", "system")
        assert not any(words in request.text("result") for request in requests)


def check_the_history(requests, is_bound):
    """Between folds it only grows. Reasoning is lost only where a fold has changed what it is bound to."""
    assert not all(request.tools for request in requests), "nothing was folded"
    kept_by_the_fold = []
    for before, after in pairwise(requests):
        if before.tools and after.tools:
            assert history(after)[: len(history(before))] == history(before)
        elif after.tools and is_bound:
            kept_by_the_fold = [part.id for part in after.parts if part.kind == "call"]
        assert set(after.lost) <= set(kept_by_the_fold)


def history(request):
    return [(part.kind, part.text, part.id) for part in request.parts if part.kind != "tool"]


def check_the_bill(usage, provider, requests):
    assert usage["model_calls"] == len(requests)
    assert usage["input_tokens"] == sum(request.tokens for request in requests)
    assert usage["output_tokens"] == sum(request.output for request in requests)
    assert usage["cached_tokens"] == sum(request.cached for request in requests) > usage["input_tokens"] / 2
    input_price, output_price = PRICES.get(type(provider), (3, 9))
    cost = sum(provider.billed(request) * input_price + request.output * output_price for request in requests)
    assert usage["cost"] == pytest.approx(cost / 10**6, rel=0.002)
