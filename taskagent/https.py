"""Sends a browser that came by plain HTTP to the public https address.

Django's own redirect takes a request for plain unless a proxy says otherwise, so it loops behind a silent one.
"""

from typing import Any

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.deprecation import MiddlewareMixin


class HttpsMiddleware(MiddlewareMixin):
    def __init__(self, get_response: Any) -> None:
        if not settings.PUBLIC_URL.startswith("https://"):
            raise MiddlewareNotUsed
        super().__init__(get_response)

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        # For a program, a redirect would come too late: it has already sent its token.
        if request.path.startswith(settings.PATHS_FOR_PROGRAMS) or not _came_plain(request):
            return None
        return HttpResponseRedirect(settings.PUBLIC_URL + request.get_full_path(), preserve_request=True)


def _came_plain(request: HttpRequest) -> bool:
    """The inner of two proxies says "http" of every request, but browsers send Sec-Fetch-* only where it is secure."""
    return request.headers.get("X-Forwarded-Proto") == "http" and "Sec-Fetch-Mode" not in request.headers
