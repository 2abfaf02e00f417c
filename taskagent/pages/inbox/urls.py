from django.urls import path

from taskagent.pages.inbox import inbox, pause, together

urlpatterns = [
    path("inbox", inbox.inbox, name="inbox"),
    path("inbox/<int:pk>", inbox.card, name="card"),
    path("inbox/<int:pk>/reopen", inbox.reopen_card, name="reopen"),
    path("inbox/together", together.together, name="together"),
    path("pause", pause.pause, name="pause"),
    path("resume", pause.resume, name="resume"),
]
