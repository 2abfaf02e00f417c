"""What a team is, and what can be said of it and of its results without running anything. No Django."""
