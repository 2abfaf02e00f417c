from django.db import models


class Induction(models.Model):
    """A compiled skill as the compiler gave it, before any of its steps moved to a shared routine."""

    skill = models.OneToOneField("memory.Skill", models.CASCADE, primary_key=True, related_name="+")
    document = models.TextField(help_text="JSON.")

    def __str__(self) -> str:
        return f"induction of skill {self.skill_id}"
