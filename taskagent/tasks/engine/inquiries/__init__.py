"""People's questions to the agent about a call that waits. `questions` is for those that go the other way."""
