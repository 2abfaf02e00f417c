from memory.models.memory import Evidence, Memory, Spent, Term, Version
from memory.models.skill import Skill, SkillVersion

__all__ = ["Evidence", "Memory", "Skill", "SkillVersion", "Spent", "Term", "Version"]
