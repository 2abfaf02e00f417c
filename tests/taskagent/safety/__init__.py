"""A package, so that its tests can share one installation and one tour of it."""
