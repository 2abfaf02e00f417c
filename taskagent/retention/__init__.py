"""Removes what is older than the installation wants to keep."""
