"""Undo for files: the task's own, and whatever is in the workspace."""
