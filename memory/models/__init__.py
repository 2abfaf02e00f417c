from memory.models.memory import Evidence, Memory, Term
from memory.models.skill import Skill, SkillVersion

__all__ = ["Evidence", "Memory", "Skill", "SkillVersion", "Term"]
