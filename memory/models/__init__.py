from memory.models.induction import Induction
from memory.models.memory import Evidence, Memory, Spent, Term, Version
from memory.models.run import Run
from memory.models.skill import Footing, Skill, SkillSettings, SkillVersion
from memory.models.skill_use import SkillUse
from memory.models.trust import Trust
from memory.models.vector import Vector

__all__ = [
    "Evidence",
    "Footing",
    "Induction",
    "Memory",
    "Run",
    "Skill",
    "SkillSettings",
    "SkillUse",
    "SkillVersion",
    "Spent",
    "Term",
    "Trust",
    "Vector",
    "Version",
]
