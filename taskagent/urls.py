from django.urls import include, path, re_path

from taskagent.api.docs import docs
from taskagent.api.routes import api, healthz, no_such_route
from taskagent.monitoring.scrape import scrape

urlpatterns = [
    path("healthz", healthz),
    path("metrics", scrape),
    path("api/v1/docs", docs, name="api-docs"),
    path("api/v1/", api.urls),
    re_path(r"^api/", no_such_route),
    path("", include("taskagent.pages.urls")),
]
