"""The HTTP API. routes.py joins one router for each kind of thing; their views only call verbs."""
