"""Turns accepted runs into skills. Pure Python: `induction` calls the stages in this order.

Read the goal       parts, mentions, enumerations, lexicon
Draft a program     drafting, loops, lifting
Explain arguments   explain, from_goal, from_results, selections, in_text, offsets, calendar, constants
Find its runs       wording, evidence
Narrow it           refining, narrowing, contrast
Write and replay    document, slots, expectations, replay

They work on `runs`, `defaults`, `recording`, `program`, `scene`, `guesses`, `terms` and `shapes`.
Afterwards `sharing` and `excerpts` move the steps that several skills have alike into routines.
"""

from memory.compiler.induction import compile_skills

__all__ = ["compile_skills"]
