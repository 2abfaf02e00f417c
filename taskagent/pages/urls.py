from django.contrib.auth.views import LogoutView
from django.urls import path
from django.views.generic import RedirectView

from taskagent.pages import files, inbox, mailbox, memories, new_task, rules, sign_in, task, tasks

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="inbox"), name="home"),
    path("sign-in", sign_in.sign_in, name="sign-in"),
    path("sign-in/<str:secret>", sign_in.link, name="link"),
    path("sign-out", LogoutView.as_view(next_page="sign-in"), name="sign-out"),
    path("inbox", inbox.inbox, name="inbox"),
    path("inbox/<int:pk>", inbox.card, name="card"),
    path("revisions/<int:pk>/files/<path:name>", files.pinned_file, name="pinned-file"),
    path("revisions/<int:pk>/picture", files.previewed_picture, name="previewed-picture"),
    path("tasks", tasks.tasks, name="tasks"),
    path("tasks/new", new_task.new_task, name="new-task"),
    path("tasks/<int:pk>", task.task_page, name="task"),
    path("tasks/<int:pk>/earlier/<int:seq>", task.earlier, name="earlier"),
    path("tasks/<int:pk>/cancel", task.cancel_task, name="cancel"),
    path("tasks/<int:pk>/files/<path:name>", files.task_file, name="task-file"),
    path("steps/<int:pk>", task.step_details, name="step"),
    path("rules", rules.rules, name="rules"),
    path("rules/new", rules.edit, name="new-rule"),
    path("rules/<int:pk>", rules.edit, name="rule"),
    path("rules/<int:pk>/change", rules.change, name="change-rule"),
    path("memories", memories.memories, name="memories"),
    path("memories/<int:pk>", memories.memory_page, name="memory"),
    path("memories/<int:pk>/curate", memories.curate, name="curate"),
    path("mailbox", mailbox.messages, name="mailbox"),
    path("mailbox/<slug:key>", mailbox.message_page, name="message"),
    path("mailbox/<slug:key>.eml", mailbox.eml, name="eml"),
    path("mailbox/<slug:key>/<int:index>", mailbox.attachment, name="message-file"),
]
