"""Keeping an installation: backing it up, restoring it and checking it."""
