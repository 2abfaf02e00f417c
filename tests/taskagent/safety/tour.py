"""Every page that an admin can be shown: those of the table, one for each row, and each form sent back wrong."""

from dataclasses import replace
from urllib.parse import urlencode

from memory.models import Memory, Run, Skill
from taskagent.tasks.models import Step, Task
from tests.taskagent.safety.pages import PAGES
from tests.taskagent.safety.planted import Page, planted
from tests.taskagent.safety.routes import ADMINS, get
from tests.taskagent.safety.visits import visit

OF_EACH_ROW = {
    Task: ["/tasks/{0.pk}"],
    Step: ["/steps/{0.pk}", "/inbox/{0.action_id}?show=expired"],  # so that no card brings the queue again
    Memory: ["/memories/{0.pk}"],
    Skill: ["/skills/{0.pk}"],
    Run: ["/skills/runs/{0.pk}"],
}


def tour(site):
    """Each page's name and response. What is no page, such as a download, comes too."""
    for route in PAGES:
        yield from _shown(site, route, str(route))
        if route.body:
            typed = dict.fromkeys(route.body, planted("typed"))
            yield from _shown(site, replace(route, body=typed), f"{route}, with mistakes")
    for model, paths in OF_EACH_ROW.items():
        for url in (path.format(row) for row in model.objects.order_by("pk") for path in paths):
            yield url, visit(site, get(url, ADMINS), "admin")
    yield "no such page", visit(site, get(f"/nowhere?{urlencode({'q': planted('address')})}", ADMINS), "admin")
    yield "not allowed", visit(site, get("/settings/people", ADMINS), "operator")


def _shown(site, route, name):
    response = visit(site, route, "admin" if route.allowed.isdisjoint({"anonymous"}) else "anonymous", follows=True)
    yield name, response
    if route.method == "GET" and is_page(response) and (filters := Page(response.text).filters):
        query = urlencode(dict.fromkeys(filters, planted("search")))
        searched = replace(route, path=f"{route.path.partition('?')[0]}?{query}")
        yield f"{name}, searched", visit(site, searched, "admin")


def is_page(response):
    return response.get("Content-Type", "").startswith("text/html") and bool(response.content)
