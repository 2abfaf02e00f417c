"""Checkable reasons to doubt a call. A concern can tighten a verdict, and never loosen one."""
