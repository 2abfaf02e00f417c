from django.contrib.auth.views import LogoutView
from django.urls import path

from taskagent.pages.people import account, forgot, groups, people, setup, sign_in, tokens

urlpatterns = [
    path("setup/<str:secret>", setup.setup, name="setup"),
    path("forgot-password", forgot.forgot, name="forgot"),
    path("settings/account", account.account, name="account"),
    path("settings/tokens", tokens.tokens, name="tokens"),
    path("settings/tokens/new", tokens.new_personal, name="new-token"),
    path("settings/tokens/new-for-agent", tokens.new_for_agent, name="new-agent-token"),
    path("settings/tokens/<int:pk>/revoke", tokens.revoke, name="revoke-token"),
    path("settings/tokens/<int:pk>/observe", tokens.observe, name="observe-token"),
    path("settings/people", people.people, name="people"),
    path("settings/people/invite", people.invite, name="invite"),
    path("settings/people/<int:pk>", people.person, name="person"),
    path("settings/people/<int:pk>/change", people.change, name="change-person"),
    path("settings/people/groups/new", groups.edit, name="new-group"),
    path("settings/people/groups/<int:pk>", groups.edit, name="group"),
    path("settings/people/groups/<int:pk>/delete", groups.delete, name="delete-group"),
    path("sign-in", sign_in.sign_in, name="sign-in"),
    path("sign-in/<str:secret>", sign_in.link, name="link"),
    path("sign-out", LogoutView.as_view(next_page="sign-in"), name="sign-out"),
]
