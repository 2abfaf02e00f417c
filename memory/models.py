from django.db import models


class Memory(models.Model):
    pass


class SkillVersion(models.Model):
    pass
