"""What a task keeps in mind while it runs. However long it runs, its prompt stays the same size."""
