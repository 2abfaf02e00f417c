from memory.models.memory import Evidence, Memory, Spent, Term, Version
from memory.models.run import Run
from memory.models.skill import Skill, SkillVersion
from memory.models.vector import Vector

__all__ = ["Evidence", "Memory", "Run", "Skill", "SkillVersion", "Spent", "Term", "Vector", "Version"]
