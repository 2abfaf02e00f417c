"""Skills were compiled with the defaults of MCP servers' tools in them. One pending run gets a skill compiled again."""

import json
from typing import Any

from django.db import migrations


def compile_again(apps: Any, schema_editor: Any) -> None:
    """Not a skill whose runs were purged, since those that are left might give none."""
    runs = apps.get_model("memory", "Run").objects.filter(obstacle="", accepted=True).order_by("-id")
    skills = apps.get_model("memory", "Skill").objects.filter(origin="compiled", is_edited=False, purged_support=0)
    for skill in skills.filter(withdrawn_because=""):
        for pk, content in runs.filter(skills=skill).values_list("pk", "content")[:30]:
            if any("__" in step["tool"] and step.get("defaults") for step in json.loads(content)["steps"]):
                runs.filter(pk=pk).update(is_pending=True)
                break


class Migration(migrations.Migration):
    dependencies = [("memory", "0005_reindex")]

    operations = [migrations.RunPython(compile_again, migrations.RunPython.noop)]
