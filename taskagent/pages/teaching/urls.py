from django.urls import path

from taskagent.pages.teaching import given, redo, reviews, task_types

urlpatterns = [
    path("tasks/review", reviews.reviews, name="reviews"),
    path("tasks/<int:pk>/memories", given.given, name="given"),
    path("tasks/<int:pk>/memories/<int:memory_id>/dispute", given.dispute_memory, name="dispute"),
    path("steps/<int:pk>/redo", redo.redo_step, name="redo"),
    path("settings/task-types", task_types.task_types, name="task-types"),
    path("settings/task-types/new", task_types.edit, name="new-task-type"),
    path("settings/task-types/<int:pk>", task_types.edit, name="task-type"),
]
