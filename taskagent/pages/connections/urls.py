from django.urls import path

from taskagent.pages.connections import edit, oauth, overview, tools

urlpatterns = [
    path("settings/connections", overview.connections, name="connections"),
    path("settings/connections/new/<slug:variety>", edit.add, name="new-connection"),
    path("settings/connections/<int:pk>", edit.edit, name="connection"),
    path("settings/connections/<int:pk>/test", edit.test, name="test-connection"),
    path("settings/connections/<int:pk>/remove", edit.remove, name="remove-connection"),
    path("settings/connections/oauth", oauth.connect, name="connect-server"),
    path("settings/connections/oauth/<slug:issuer>/callback", oauth.callback, name="oauth-callback"),
    path("settings/connections/oauth/<int:pk>/disconnect", oauth.disconnect, name="disconnect-server"),
    path("settings/tools", tools.tools, name="tools"),
    path("settings/tools/overrides", tools.overrule, name="overrule"),
]
