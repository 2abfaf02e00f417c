import re

import pytest


def listed(response):
    return [int(pk) for pk in re.findall(r'id="action-(\d+)"', response.text)]


def test_each_filter_narrows_the_list(as_operator, ask, teammate):
    ask()
    wanted = ask("shell", {"command": "rm a"}, requester=teammate)
    for query in ("risk=high", "tool=shell", "requester=tess", f"task={wanted.task_id}"):
        assert listed(as_operator.get(f"/inbox?{query}")) == [wanted.action_id]
    assert "Nothing matches" in as_operator.get("/inbox?risk=low").text


def test_filters_outlive_moving_and_deciding(as_operator, ask):
    first, _, last = ask(), ask("refund"), ask()
    url = f"/inbox/{first.action_id}?tool=pay&mode=reject"
    assert f'href="/inbox/{last.action_id}?tool=pay"' in as_operator.get(url).text
    following = as_operator.post(url, {"revision": 1, "decision": "reject"}).url
    assert following == f"/inbox/{last.action_id}?tool=pay"
    assert as_operator.post(following, {"revision": 1, "decision": "approve"}).url == "/inbox?tool=pay"


@pytest.mark.parametrize("query", ["task=x", f"task={10**30}", "risk=odd", "tool=%00"])
def test_a_bad_filter_is_explained_and_hides_nothing(as_operator, ask, query):
    step = ask()
    page = as_operator.get(f"/inbox?{query}")
    assert listed(page) == [step.action_id]
    assert "errorlist" in page.text
