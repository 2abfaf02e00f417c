from django import template

from taskagent.tasks.skills.trust import untrusted_behind

register = template.Library()
register.filter(untrusted_behind)
