"""Starting a task, at once or from a template or schedule, and following it."""
