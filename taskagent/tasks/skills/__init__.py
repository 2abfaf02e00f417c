"""A task in a skill's hands. Skills themselves are in `memory`.

`pinning` gives a task to a skill, perhaps with the cheap model's `aid`. The `driver` then makes its moves, `takeover`
deals with a skill that cannot go on, and `judging` counts the task for or against it.

`doubts` says why a write must ask, `trust` ends the trust in a learned skill that meets an objection, and
`recognising` finds the skill behind an outside agent's call.
"""
