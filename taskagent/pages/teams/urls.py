from django.urls import path

from taskagent.pages.teams import editor, files, library, versions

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
]
