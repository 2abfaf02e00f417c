from django.urls import path

from taskagent.pages.tasks import new_task, schedules, steering, table, task, templates, timeline_search, variables

urlpatterns = [
    path("tasks", table.tasks, name="tasks"),
    path("tasks/new", new_task.new_task, name="new-task"),
    path("tasks/<int:pk>", task.task_page, name="task"),
    path("tasks/<int:pk>/earlier/<int:seq>", task.earlier, name="earlier"),
    path("tasks/<int:pk>/events.jsonl", timeline_search.export, name="export-timeline"),
    path("tasks/<int:pk>/cancel", steering.steer, {"verb": "cancel"}, name="cancel"),
    path("tasks/<int:pk>/pause", steering.steer, {"verb": "pause"}, name="pause-task"),
    path("tasks/<int:pk>/resume", steering.steer, {"verb": "resume"}, name="resume-task"),
    path("tasks/<int:pk>/retry", steering.steer, {"verb": "retry"}, name="retry-task"),
    path("tasks/<int:pk>/variables/<slug:name>", variables.variable_page, name="variable"),
    path("tasks/<int:pk>/variables/<slug:name>/download", variables.download, name="download-variable"),
    path("tasks/<int:pk>/again", task.run_again, name="run-again"),
    path("tasks/<int:pk>/reply", new_task.reply_to_task, name="reply"),
    path("tasks/templates", templates.templates, name="templates"),
    path("tasks/templates/new", templates.edit, name="new-template"),
    path("tasks/templates/<int:pk>", templates.edit, name="template"),
    path("tasks/templates/<int:pk>/delete", templates.delete, name="delete-template"),
    path("schedules", schedules.schedules, name="schedules"),
    path("schedules/new", schedules.edit, name="new-schedule"),
    path("schedules/preview", schedules.preview, name="preview-schedule"),
    path("schedules/<int:pk>", schedules.edit, name="schedule"),
    path("schedules/<int:pk>/change", schedules.change, name="change-schedule"),
    path("steps/<int:pk>", task.step_details, name="step"),
]
