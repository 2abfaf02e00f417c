"""The API as a whole, its reference page, and the health check."""

from csp.constants import SELF
from csp.decorators import csp_replace
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from ninja import NinjaAPI

from taskagent.api import actions, allowances, auth, events, inquiries, memories, skills, tasks, teams, undo_task, undos
from taskagent.api.auth import Bearer
from taskagent.api.errors import ObjectParser, handle_errors
from taskagent.api.limits import TokenThrottle
from taskagent.ops.health import probe

api = NinjaAPI(
    title="taskagent", version="1", auth=Bearer(), throttle=TokenThrottle(), parser=ObjectParser(), docs_url=None
)
handle_errors(api)
for module in (tasks, events, actions, allowances, undos, undo_task, inquiries, memories, skills, teams, auth):
    api.add_router("", module.router)


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    if outage := probe.outage(wait=1):
        return JsonResponse({"ok": False, "detail": outage.label}, status=503)
    return JsonResponse({"ok": True})


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"detail": "There is no such route. /api/v1/openapi.json lists them."}, status=404)


@require_safe
@csp_replace({"img-src": [SELF, "data:"]})  # the stylesheet holds its own icons
def docs(request: HttpRequest) -> HttpResponse:
    """Swagger UI, from the copy that comes with ninja. Its validator is off, since that is another host."""
    settings = {"url": reverse("api-1:openapi-json"), "deepLinking": True, "validatorUrl": None}
    return HttpResponse(render_to_string("api/docs.html", {"settings": settings}))
