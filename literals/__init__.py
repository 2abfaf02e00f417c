"""Finds a value in JSON and in text, however it is written. The compiler and the sources of a call share it."""
