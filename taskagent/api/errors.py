"""Every refusal is `{"detail": "a sentence"}`."""

import json
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig, ValidationError
from django.http import Http404, HttpRequest, JsonResponse
from ninja import NinjaAPI, errors
from ninja.parser import Parser

from approvals.errors import Conflict, NotYet

REFUSALS = (ValidationError, PermissionDenied, Http404, RequestDataTooBig, errors.ValidationError, errors.HttpError)


class ObjectParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        body = json.loads(request.body)
        if not isinstance(body, dict):
            raise ValueError("it must be an object")
        return body


def handle_errors(api: NinjaAPI) -> None:
    for kind in REFUSALS:
        api.add_exception_handler(kind, _respond)


def _respond(request: HttpRequest, error: Any) -> JsonResponse:
    status, detail = _explain(error)
    is_for_later = status == 429 or isinstance(error, NotYet)
    return JsonResponse({"detail": detail}, status=status, headers={"Retry-After": "1"} if is_for_later else None)


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case Conflict():
            return 409, " ".join(error.messages)
        case ValidationError():
            return 413 if getattr(error, "code", "") == "too_large" else 422, " ".join(error.messages)
        case PermissionDenied():
            return 403, str(error)
        case errors.AuthenticationError():
            return 401, "Send a valid token as `Authorization: Bearer TOKEN`."
        case errors.ValidationError():
            return 422, " ".join(f"{_field(problem['loc'])}: {problem['msg']}." for problem in error.errors[:10])
        case RequestDataTooBig():
            return 413, f"The body is larger than the limit of {settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20} MB."
        case errors.HttpError(__cause__=RecursionError()):
            return 422, "The body is nested too deeply."
        case errors.HttpError(__cause__=ValueError() as cause):
            return 422, f"The body is not valid JSON: {cause}."
        case errors.HttpError():
            return error.status_code, str(error)
    return 404, "There is no such thing, or it is not yours."


def _field(location: tuple[Any, ...]) -> str:
    """Without ninja's own "body" and the name of the view's parameter."""
    return ".".join(map(str, location[2:] if location[0] == "body" else location[1:])) or "body"
