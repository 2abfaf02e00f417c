from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from ninja import NinjaAPI

from taskagent.api import actions, events, files, me, memories, runs, skills, tasks, teams
from taskagent.api.auth import Bearer
from taskagent.api.errors import ObjectParser, handle_errors

api = NinjaAPI(title="taskagent", version="1", auth=Bearer(), parser=ObjectParser(), docs_url=None)
handle_errors(api)
for module in (tasks, events, files, actions, memories, runs, skills, teams, me):
    api.add_router("", module.router)


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    connection.ensure_connection()
    return JsonResponse({"ok": True})


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"detail": "There is no such route. /api/v1/openapi.json lists them."}, status=404)
