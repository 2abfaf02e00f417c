from django.urls import path

from taskagent.pages.skills import changes, editor, files, runs, settings, skill, table, trying, versions

urlpatterns = [
    path("skills", table.skills, name="skills"),
    path("skills/review", table.review, name="review-skills"),
    path("skills/try", trying.try_goal, name="try-goal"),
    path("skills/settings", settings.settings_page, name="skill-settings"),
    path("skills/import", files.import_files, name="import-skills"),
    path("skills/export.yaml", files.export_all, name="export-skills"),
    path("skills/new", editor.add, name="new-skill"),
    path("skills/runs", runs.runs, name="runs"),
    path("skills/runs/upload", runs.upload, name="upload-runs"),
    path("skills/runs/<int:pk>", runs.run_page, name="run"),
    path("skills/<int:pk>", skill.skill_page, name="skill"),
    path("skills/<int:pk>/edit", editor.edit, name="edit-skill"),
    path("skills/<int:pk>/change", changes.change, name="change-skill"),
    path("skills/<int:pk>/runs", runs.runs, name="source-runs"),
    path("skills/<int:pk>/versions/<int:number>", versions.version_page, name="skill-version"),
    path("skills/<int:pk>/export.yaml", files.export, name="export-skill"),
    path("skills/<int:pk>/SKILL.md", files.export_agent_skill, name="export-agent-skill"),
    path("memories/<int:pk>/SKILL.md", files.export_procedure, name="export-procedure"),
]
