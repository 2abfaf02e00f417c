from django.urls import include, path

from taskagent.api.routes import api, healthz

urlpatterns = [
    path("healthz", healthz),
    path("api/v1/", api.urls),
    path("", include("taskagent.pages.urls")),
]
