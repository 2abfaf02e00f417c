from django.urls import path

from taskagent.pages.insights import overview, rows

urlpatterns = [
    path("insights", overview.insights, name="insights"),
    path("insights/rows", rows.rows, name="insight-rows"),
]
