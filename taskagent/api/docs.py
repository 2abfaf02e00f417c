from csp.constants import SELF
from csp.decorators import csp_replace
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_safe


@require_safe
@csp_replace({"img-src": [SELF, "data:"]})  # the stylesheet holds its own icons
def docs(request: HttpRequest) -> HttpResponse:
    """Swagger UI, from the copy that comes with ninja. Its validator is off, since that is another host."""
    settings = {"url": reverse("api-1:openapi-json"), "deepLinking": True, "validatorUrl": None}
    return HttpResponse(render_to_string("api/docs.html", {"settings": settings}))
