"""Telling people who are away from the inbox.

`notify` turns events into notices, worded by `content`. The `outbox` sends them by `mail`, `slack` or `webhook`, the
last two through `posting` and `addresses`. People choose theirs in `subscriptions`.
"""
