"""A call and its facts, in plain words."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext

from approvals.analysis import Facts, Flag, Kind
from approvals.analysis.places import is_secret
from approvals.masking import masked
from approvals.models import Action
from memory.skills.definition import Definition
from memory.skills.plain import Description, describe
from taskagent.pages.unseen import spelled_out
from taskagent.tasks.models import Step
from taskagent.tasks.phrases import for_reader
from taskagent.tasks.stock_phrases import recognised
from taskagent.teams.plan import talk
from taskagent.tools.ask_person import ASK_PERSON
from taskagent.tools.mcp.names import own_name

HEADLINES = {
    Kind.READ: gettext_lazy("Read %(names)s"),
    Kind.CREATE: gettext_lazy("Create %(names)s"),
    Kind.BUILD: gettext_lazy("Run %(names)s"),
    Kind.SECRET: gettext_lazy("Read %(names)s"),
    Kind.UNKNOWN: gettext_lazy("Run %(names)s"),
    Kind.WRITE: gettext_lazy("Change %(names)s"),
    Kind.SEND: gettext_lazy("Send to %(names)s"),
    Kind.DELETE: gettext_lazy("Delete %(names)s"),
}
SENTENCES = {
    Kind.DELETE: gettext_lazy("Deletes data."),
    Kind.SEND: gettext_lazy("Sends something to the outside."),
    Kind.WRITE: gettext_lazy("Changes data."),
    Kind.UNKNOWN: gettext_lazy("Does something that taskagent does not recognise."),
    Kind.SECRET: gettext_lazy("Reads what is probably a credential."),
    Kind.BUILD: gettext_lazy("Runs a project’s own code, to build or test it."),
    Kind.CREATE: gettext_lazy("Adds a file to the task’s own folder."),
    Kind.READ: gettext_lazy("Only reads."),
    Flag.NO_WHERE: gettext_lazy("Every row of the table is affected."),
    Flag.SCHEMA: gettext_lazy("Definitions change, not only rows."),
    Flag.RECURSIVE: gettext_lazy("It reaches into every subfolder."),
    Flag.FORCED: gettext_lazy("It overrides safety checks."),
    Flag.SWEEPING: gettext_lazy("It destroys something whole, such as a home folder, disk, database or cluster."),
    Flag.PRIVILEGED: gettext_lazy("It runs with raised privileges."),
    Flag.REMOTE: gettext_lazy("It runs on another machine or in a container."),
    Flag.NETWORK: gettext_lazy("It contacts another host."),
    Flag.DYNAMIC: gettext_lazy("Part of it is only known once it runs."),
    Flag.IN_PROJECT: gettext_lazy("It names only ordinary files in the agent’s project."),
    Flag.CREDENTIAL: gettext_lazy("It passes on a credential."),
    Flag.UNPARSED: gettext_lazy("It could not be parsed."),
    Flag.TOO_LARGE: gettext_lazy("It is too large to analyse."),
}
NAMED = {
    "targets": gettext_lazy("Affects"),
    "tables": gettext_lazy("Tables"),
    "paths": gettext_lazy("Files"),
    "hosts": gettext_lazy("Hosts"),
    "programs": gettext_lazy("Programs"),
    "unrecognised": gettext_lazy("Not recognised"),
}
TALKING = {
    talk.SEND: gettext_lazy("Write to %(recipient)s"),
    talk.TO_LEAD: gettext_lazy("Write to the lead"),
    talk.WAIT: gettext_lazy("Wait for a message"),
}
TELLING_ARGUMENTS = ("subject", "command", "query", "url", "title")


def told(text: str, step: Step | None = None) -> str:
    """The runtime's own words in the reader's language, and anyone else's as they are. `step` is where they stand."""
    return text and for_reader(recognised(step.phrase(text) if step else text))


def plain_words(skill: Definition) -> Description:
    return describe(skill, partial(pgettext, "skill"))


def headline(action: Action) -> str:
    """What will happen, and to what."""
    if is_question(action):
        return _brief(told(action.revision.args["question"], _step_in_hand(action)))
    facts = action.revision.facts
    names = _subjects(facts, action.revision.args)
    if not names and facts["read_only"] and action.tool in TALKING:  # an outside agent's tool may have the same name
        return TALKING[action.tool] % {"recipient": _brief(str(action.revision.args.get("recipient", "")))}
    if not names:
        return _("Call %(tool)s") % {"tool": own_name(action.tool, action.annotations) or action.tool}
    kind = Facts.of(*map(Kind, _own_kinds(facts))).kind
    drops_rows = kind == Kind.DELETE and facts["tables"] and Flag.SCHEMA not in facts["flags"]
    return (_("Delete from %(names)s") if drops_rows else HEADLINES[kind]) % {"names": few(names)}


def tool_name(name: str, annotations: Mapping[str, Any]) -> str:
    """The name that rules use, after the tool's own if that is in another script."""
    return f"{own} ({name})" if (own := own_name(name, annotations)) else name


def plain_headline(action: Action) -> str:
    """For where no markup can show a hidden character."""
    return spelled_out(headline(action))


def gist(action: Action) -> str:
    """The argument that tells this call from its neighbours."""
    args = action.revision.args
    return next((_brief(args[name]) for name in TELLING_ARGUMENTS if isinstance(args.get(name), str)), "")


def remark(action: Action) -> str:
    """The most useful line to put under a step's headline."""
    return _brief(told(action.error or action.comment, _step_in_hand(action)) or action.reason) or gist(action)


def is_question(action: Action) -> bool:
    """An agent can also call ask_person wrongly, and then there is no question to show."""
    return action.tool == ASK_PERSON.name and action.revision.schema is not None


def effects(facts: Mapping[str, Any]) -> list[str]:
    found = {*_own_kinds(facts), *facts["flags"]} - (set() if facts["read_only"] else {Kind.READ})
    return [str(words) for fact, words in SENTENCES.items() if fact in found]


def named(facts: Mapping[str, Any]) -> dict[str, list[str]]:
    """What the call touches, each thing once."""
    others = {key: [name for name in facts[key] if key == "targets" or name not in facts["targets"]] for key in NAMED}
    return {str(NAMED[key]): names for key, names in others.items() if names}


def few(names: Sequence[str], most: int = 2) -> str:
    shown = pgettext("between the items of a list", ", ").join(map(_brief, names[:most]))
    return _("%(names)s and %(count)d more") % {"names": shown, "count": len(names) - most} if names[most:] else shown


def _own_kinds(facts: Mapping[str, Any]) -> set[str]:
    """A read or a new file that passes a credential on counts as `secret`, though it may read none."""
    others = set(facts["kinds"]) - {Kind.SECRET}
    is_added = Flag.CREDENTIAL in facts["flags"] and others <= {Kind.READ, Kind.CREATE}
    return others if is_added and others and not any(map(is_secret, facts["paths"])) else set(facts["kinds"])


def _subjects(facts: Mapping[str, Any], args: Mapping[str, Any]) -> Sequence[str]:
    """What a headline names. An email's To comes before its copies."""
    if facts["kind"] in (Kind.BUILD, Kind.UNKNOWN):
        return list(facts["programs"])
    to = set(re.findall(r"[^\s,;<>'\"\[\]]+", str(args.get("to", "")).lower()))
    read = (facts["tables"] or facts["paths"] or facts["hosts"]) if facts["read_only"] else []
    return sorted(facts["targets"], key=lambda name: name.lower() not in to) or read


def _step_in_hand(action: Action) -> Step | None:
    """A translation is not worth a query for each row of a list."""
    return action.step if Action.step.is_cached(action) else None


def _brief(text: str) -> str:
    return Truncator(" ".join(masked(text[:2000]).split())).chars(140)
