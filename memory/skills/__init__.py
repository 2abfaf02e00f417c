"""The skill format, and how a skill runs. Pure Python: storage is in memory.library.

Reading and writing   parse, document, definition, step_checks, period, errors, writing
Matching a goal       index, triggers, sentences, slots, parameters, dates
Running               run, walk, moves, calling, fixed_arguments
Expressions           expressions, scope, functions, rows, tokens
In plain words        plain, phrases, phrasebook, syntax, agent_skill
"""
