import re
from types import SimpleNamespace

from taskagent.api import limits
from taskagent.api.routes import api


def test_each_token_has_a_rate_of_its_own(bot, person, settings, monkeypatch, django_assert_num_queries):
    settings.API_RATE, clock = 1, [100.0]
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    assert {bot.get("/me").status_code for _ in range(10)} == {200}
    with django_assert_num_queries(1):
        refusal = bot.get("/me")
    assert (refusal.status_code, refusal["Retry-After"]) == (429, "1")
    assert bot.get("/actions/1", wait=60).status_code == 429
    assert person.get("/me").status_code == 200
    clock[0] += 1
    assert [bot.get("/me").status_code for _ in range(2)] == [200, 429]


def test_a_long_poll_past_the_cap_is_answered_at_once(bot, settings):
    settings.API_WAITERS, path = 1, f"/actions/{bot.present()['id']}"
    with limits.waiters.place():
        answer = bot.get(path, wait=120)
    assert (answer.json()["status"], answer["Retry-After"]) == ("pending", "2")
    assert "Retry-After" not in bot.get(path, wait=0.01)
    assert limits.waiters.count == 0


def test_every_list_but_the_ranked_one_takes_a_cursor():
    unpaged = [
        path
        for path, methods in api.get_openapi_schema()["paths"].items()
        if (get := methods.get("get")) and "Page_" in str(get["responses"])
        if not {"before", "after"} & {parameter["name"] for parameter in get["parameters"]}
    ]
    assert unpaged == ["/api/v1/recall"]


def test_the_reference_loads_only_files_of_our_own(client, db):
    page = client.get("/api/v1/docs")
    assert "unsafe" not in page["Content-Security-Policy"]
    for path in re.findall(r'(?:src=|href=|"url": )"([^"]+)"', page.text):
        assert path.startswith("/")
        assert client.head(path).status_code == 200
