from django.urls import path

from taskagent.pages.memories import changes, editor, files, memory, merging, review, table, widening

urlpatterns = [
    path("memories", table.memories, name="memories"),
    path("memories/yours", table.yours, name="your-preferences"),
    path("memories/review", review.candidates, name="memory-candidates"),
    path("memories/review/conflicts", review.conflicts, name="memory-conflicts"),
    path("memories/review/stale", review.stale, name="stale-memories"),
    path("memories/consolidate", review.consolidate, name="consolidate"),
    path("memories/import", files.import_file, name="import-memories"),
    path("memories/export.<slug:extension>", files.export, name="export-memories"),
    path("memories/new", editor.add, name="new-memory"),
    path("memories/<int:pk>", memory.memory_page, name="memory"),
    path("memories/<int:pk>/edit", editor.edit, name="edit-memory"),
    path("memories/<int:pk>/widen", widening.widen, name="widen-memory"),
    path("memories/<int:pk>/merge", merging.choose, name="merge-memory"),
    path("memories/<int:pk>/curate", changes.curate, name="curate"),
]
