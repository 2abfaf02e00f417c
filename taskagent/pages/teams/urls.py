from django.urls import path

from taskagent.pages.teams import choice, editor, files, library, subtasks, versions

urlpatterns = [
    path("teams", library.teams, name="teams"),
    path("teams/new", editor.add, name="new-team"),
    path("teams/import", files.import_files, name="import-teams"),
    path("teams/export.yaml", files.export_all, name="export-teams"),
    path("teams/<int:pk>", library.team_page, name="team"),
    path("teams/<int:pk>/edit", editor.edit, name="edit-team"),
    path("teams/<int:pk>/delete", library.delete, name="delete-team"),
    path("teams/<int:pk>/export.yaml", files.export, name="export-team"),
    path("teams/<int:pk>/versions/<int:number>", versions.version_page, name="team-version"),
    path("teams/<int:pk>/versions/<int:number>/restore", versions.restore, name="restore-team"),
    path("tasks/team-preview", choice.preview, name="preview-team"),
    path("subtasks/<int:pk>/reprioritise", subtasks.steer, {"verb": "reprioritise"}, name="reprioritise"),
    path("subtasks/<int:pk>/reassign", subtasks.steer, {"verb": "reassign"}, name="reassign"),
]
