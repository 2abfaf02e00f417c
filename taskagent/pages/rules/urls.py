from django.urls import path

from taskagent.pages.rules import editor, files, history, observed, suggested, table, trying

urlpatterns = [
    path("rules", table.rules, name="rules"),
    path("rules/<int:pk>/change", table.change, name="change-rule"),
    path("rules/aliases/<int:pk>/remove", table.remove_alias, name="remove-alias"),
    path("rules/new", editor.edit, name="new-rule"),
    path("rules/new/backtest", editor.forecast, name="backtest-rule"),
    path("rules/new/try", editor.try_draft, name="try-rule"),
    path("rules/<int:pk>", editor.edit, name="rule"),
    path("rules/<int:pk>/backtest", editor.forecast, name="backtest-rule"),
    path("rules/<int:pk>/try", editor.try_draft, name="try-rule"),
    path("rules/try", trying.try_call, name="try-call"),
    path("rules/history", history.history, name="rule-history"),
    path("rules/<int:pk>/history", history.history, name="rule-history"),
    path("rules/observed", observed.observed, name="observed"),
    path("rules/suggestions", suggested.suggested, name="suggestions"),
    path("rules/export", files.export, name="export-rules"),
    path("rules/import", files.import_file, name="import-rules"),
]
