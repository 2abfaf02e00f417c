"""Undoing a call: what is kept for it, whether it can be had, and the tool that does it."""
