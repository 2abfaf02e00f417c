from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware

from taskagent.monitoring.context import working_on

Handler = Callable[[HttpRequest], Any]


@sync_and_async_middleware
def log_context(get_response: Handler) -> Handler:
    def respond(request: HttpRequest) -> Any:
        with working_on(request=request):
            return get_response(request)

    async def respond_async(request: HttpRequest) -> Any:
        with working_on(request=request):
            return await get_response(request)

    return respond_async if iscoroutinefunction(get_response) else respond
