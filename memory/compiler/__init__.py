"""Turns accepted runs into skills. Pure Python: docs/compiler.md follows the modules in order."""

from memory.compiler.induction import compile_skills

__all__ = ["compile_skills"]
