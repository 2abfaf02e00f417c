"""The list of hosts in the shipped rule that lets a coding agent fetch documentation.

It is kept in the rule's condition and nowhere else, so history, export and backtests treat it as any other rule.
"""

import json
import re
from copy import copy

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.analysis.names import host_contacted
from approvals.conditions import MAX_LENGTH
from approvals.models import Rule

LISTED = re.compile(r"(?<=&& facts\.hosts\[0\] in )\[[^\]]*\]")
HOST = re.compile(r"(?:(?!xn--)[a-z0-9][a-z0-9-]{0,62}\.){1,10}[a-z]{2,63}")


def hosts_of(rule: Rule) -> list[str] | None:
    """None if the condition was rewritten, so that it does not have one plain list."""
    try:
        [listed] = LISTED.findall(rule.condition)
        hosts = json.loads(listed)
    except ValueError:
        return None
    return hosts if all(isinstance(host, str) for host in hosts) else None


def with_hosts(rule: Rule, hosts: list[str]) -> Rule:
    """A draft of the rule with these hosts, switched on."""
    draft = copy(rule)
    draft.condition, draft.enabled = LISTED.sub(lambda _listed: json.dumps(hosts), rule.condition), True
    if len(draft.condition) > MAX_LENGTH:
        raise ValidationError(_("These are too many hosts for one rule. Put the rest in a rule of your own."))
    return draft


def read_hosts(text: str) -> list[str]:
    """The hosts in a list that a person typed, without repeats."""
    return list(dict.fromkeys(map(_host, text.replace(",", " ").split())))


def _host(word: str) -> str:
    host, named = word.lower().removeprefix("https://").removesuffix("/"), {"host": word[:100]}
    if "*" in host:
        raise ValidationError(_("%(host)s: name each host in full, since a stranger may own a subdomain.") % named)
    if not word.isascii() or "xn--" in host:
        raise ValidationError(_("%(host)s has letters that can look like those of another host.") % named)
    if not HOST.fullmatch(host):
        raise ValidationError(_("%(host)s is not a host's name. Leave out any path or port.") % named)
    if host_contacted(host).kinds:
        raise ValidationError(_("%(host)s hands out credentials.") % named)
    return host
