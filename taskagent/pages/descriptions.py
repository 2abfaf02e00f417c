"""Calls, skills, schedules and windows in plain words, in the reader's language."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from django.utils.text import Truncator
from django.utils.translation import get_language, gettext_lazy, pgettext
from django.utils.translation import gettext as _

from approvals.analysis import Call, Facts, Flag, Kind
from approvals.analysis.coding import CODING_TOOLS
from approvals.analysis.names import is_secret
from approvals.analysis.tools.description import Name
from approvals.key_arguments import Argument, differences, key_arguments
from approvals.masking import masked
from approvals.models import Action, Worded
from approvals.phrases import Wording, for_reader, from_wording
from approvals.rules.shipped import rule_text
from memory.models.memory import DAYS, Window
from memory.skills.definition import Definition
from memory.skills.description import Description, describe
from taskagent.pages.hidden_characters import spelled_out
from taskagent.tasks.backlog import grouped
from taskagent.tasks.engine.undo.state import PREVIEW_KIND
from taskagent.tasks.engine.undo.tally import tally
from taskagent.tasks.engine.undo.tool import Undo
from taskagent.tasks.models import Schedule
from taskagent.teams.format import definition
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.catalogue import BUILT_IN_NAMES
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
    Flag.PLAIN_FETCH: gettext_lazy("Its address is short, and has no query."),
    Flag.DYNAMIC: gettext_lazy("Part of it is only known once it runs."),
    Flag.PLAN_OR_MEMORY: gettext_lazy("The agent says that this file is a plan or a memory of its own."),
    Flag.PROJECT_COMMAND: gettext_lazy("It is a routine command inside the agent’s project."),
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
    definition.SEND: gettext_lazy("Write to %(recipient)s"),
    definition.TO_LEAD: gettext_lazy("Write to the lead"),
    definition.WAIT: gettext_lazy("Wait for a message"),
}
GIST_ARGUMENTS = ("subject", "command", "query", "url", "title")
ONE_INSERT = re.compile(r"\s*insert\s+into\s[^;]*+;?\s*", re.IGNORECASE)
CHANGES_ROWS = re.compile(r"(?:update|replace|overwrite|merge)\b", re.IGNORECASE)
SEPARATOR = " · "
DOT = re.compile(
    r"[ \u1680\u2000-\u200a\u205f\u3000]*[·•\u0387\u16eb\u2027\u2219\u22c5\u2e31\u30fb\uff65]\s*"
)  # or its like
ARGUMENTS_ROOM = 90  # characters
SEEN_OF_HEADLINE, SEEN_OF_GIST = 140, 30  # the characters that even a narrow row shows
WEEKDAYS = gettext_lazy("Mon Tue Wed Thu Fri Sat Sun")


def told(text: str | Wording, row: Worded | None = None) -> str:
    """Our own sentence in the reader's language, and anyone else's text as it is. `row` is where it is stored."""
    if isinstance(text, list):
        return for_reader(from_wording(text))
    return for_reader(row.phrase(text) if row else text)


def told_rule(text: str) -> str:
    """A rule's name or reason, in the reader's language if it is the shipped one."""
    return for_reader(rule_text(text))


def describe_skill(skill: Definition) -> Description:
    return describe(skill, partial(pgettext, "skill"))


def headline(action: Action) -> str:
    """What will happen, and to what. Where the analysis cannot say, the tool's name and its key arguments do."""
    if is_question(action):
        return _shortened(told(action.revision.args["question"], action))
    if is_restoring(action):
        return _undo_in_words(action)
    return _("Undo: %(call)s") % {"call": _call_in_words(action)} if action.undoes_id else _call_in_words(action)


def tool_name(name: str, annotations: Mapping[str, Any]) -> str:
    """The name that rules use, after the tool's own if that is in another script."""
    return f"{own} ({name})" if (own := own_name(name, annotations)) else name


def plain_headline(action: Action) -> str:
    """The headline with hidden characters spelled out, for places that cannot show markup."""
    return spelled_out(headline(action))


def gist(action: Action) -> str:
    """What a headline that names only the call's subjects leaves out."""
    if is_restoring(action):
        return SEPARATOR.join(tally(action))
    if is_question(action) or not (_named_subjects(action) or _is_talk(action)):
        return ""
    args = action.revision.args
    main = next((_shortened(args[name]) for name in GIST_ARGUMENTS if isinstance(args.get(name), str)), "")
    return main or ("" if _is_known(action) else _key_arguments(action))


def remark(action: Action) -> str:
    """The line under a step's headline. The agent's reason is marked as such, and never put beside a rejection."""
    if action.status == Action.Status.QUEUED:
        return told(action.revision.why, action)
    if said := action.error or action.comment:
        return _shortened(told(said, action))
    if action.reason and action.status != Action.Status.REJECTED:
        words = _("The reason: %(reason)s") if action.undoes_id else _("The agent’s reason: %(reason)s")
        return words % {"reason": _shortened(action.reason)}
    return ""


def told_apart(actions: Iterable[Action]) -> dict[int, str]:
    """For calls side by side whose rows would read the same, what differs. It is by the action's id."""
    calls = {action.pk: action for action in actions if not is_question(action)}.values()
    found: dict[int, str] = {}
    for alike in grouped(calls, lambda one: (headline(one)[:SEEN_OF_HEADLINE], gist(one)[:SEEN_OF_GIST])):
        if len({action.revision.fingerprint for action in alike}) > 1:
            found |= _differences(alike)
    return found


def is_question(action: Action) -> bool:
    """Whether it is a well-formed call of ask_person. A malformed one has no question to show."""
    return action.tool == ASK_PERSON.name and action.revision.schema is not None


def is_restoring(action: Action) -> bool:
    """Whether it is a call of our own `undo`. It has no plan while it is queued, and no original after a purge."""
    if action.tool != Undo.name:
        return False
    is_ours = action.undoes_id is not None and action.revision.args.get("action") == action.undoes_id
    return is_ours or (action.revision.preview or {}).get("kind") == PREVIEW_KIND


def effects(facts: Mapping[str, Any]) -> list[str]:
    found = {*_own_kinds(facts), *facts["flags"]} - (set() if facts["read_only"] else {Kind.READ})
    return [str(words) for fact, words in SENTENCES.items() if fact in found]


def named(facts: Mapping[str, Any]) -> dict[str, list[str]]:
    """What the call touches, each thing once."""
    others = {key: [name for name in facts[key] if key == "targets" or name not in facts["targets"]] for key in NAMED}
    return {str(NAMED[key]): names for key, names in others.items() if names}


def few(names: Sequence[str], most: int = 2) -> str:
    shown = pgettext("between the items of a list", ", ").join(map(_shortened, names[:most]))
    return _("%(names)s and %(count)d more") % {"names": shown, "count": len(names) - most} if names[most:] else shown


def describe_window(window: Window) -> str:
    days, start, end = _days(map(DAYS.index, window.days)), f"{window.start:%H:%M}", f"{window.end:%H:%M}"
    return _("%(days)s %(start)s to %(end)s %(zone)s") % {"days": days, "start": start, "end": end, "zone": window.zone}


def describe_schedule(schedule: Schedule) -> str:
    """A cron expression in words. cronsim explains any, but only in English. Other languages get the usual ones."""
    return (
        schedule.in_words
        if get_language() == "en"
        else _usual_schedule(*schedule.cron.lower().split()) or schedule.cron
    )


def _call_in_words(action: Action) -> str:
    facts = action.revision.facts
    if names := _named_subjects(action):
        return _verb(facts, action.revision.args) % {"names": few(names)}
    if _is_talk(action):
        return TALKING[action.tool] % {"recipient": _shortened(str(action.revision.args.get("recipient", "")))}
    return SEPARATOR.join(filter(None, [_tool_in_words(action), _key_arguments(action)]))


def _undo_in_words(action: Action) -> str:
    revision = action.revision
    if names := revision.facts["targets"] or list(filter(None, (revision.preview or {}).get("counts", ()))):
        return _("Undo the change to %(names)s") % {"names": few(names)}
    return _("Undo call #%(number)s") % {"number": revision.args["action"]}


def _own_kinds(facts: Mapping[str, Any]) -> set[str]:
    """The call's kinds, without a `secret` that is there only because it passes a credential on."""
    others = set(facts["kinds"]) - {Kind.SECRET}
    is_added = Flag.CREDENTIAL in facts["flags"] and others <= {Kind.READ, Kind.CREATE}
    return others if is_added and others and not any(map(is_secret, facts["paths"])) else set(facts["kinds"])


def _verb(facts: Mapping[str, Any], args: Mapping[str, Any]) -> str:
    """A headline with a gap for its names."""
    kind = Facts.of(*map(Kind, _own_kinds(facts))).kind
    is_about_rows = facts["tables"] and Flag.SCHEMA not in facts["flags"]
    if is_about_rows and kind == Kind.DELETE:
        return _("Delete from %(names)s")
    if is_about_rows and kind == Kind.WRITE and Kind.UNKNOWN not in facts["kinds"] and _only_inserts(args):
        return _("Add to %(names)s")
    return str(HEADLINES[kind])


def _only_inserts(args: Mapping[str, Any]) -> bool:
    """Whether it is one INSERT that leaves the existing rows alone. If in doubt, it is not."""
    has_insert = any(isinstance(value, str) and ONE_INSERT.fullmatch(value) for value in args.values())
    return has_insert and not CHANGES_ROWS.search(str(args))


def _is_known(action: Action) -> bool:
    return action.tool in BUILT_IN_NAMES or bool(action.cwd and action.tool in CODING_TOOLS)


def _is_talk(action: Action) -> bool:
    return action.tool in TALKING and action.revision.facts["read_only"]  # an outside agent's tool may have the name


def _named_subjects(action: Action) -> Sequence[str]:
    """What the analysis found that the call acts on, if that says more than the tool's name does.

    Of another's tool it only guesses which arguments are targets. So to refund an order would be to send to it.
    """
    facts = action.revision.facts
    has_code = (facts["programs"] or facts["tables"]) and not Name.of(Call(action.tool, {})).change
    return _subjects(facts, action.revision.args) if _is_known(action) or has_code else []


def _tool_in_words(action: Action) -> str:
    """`Send payment` for `ledger__send_payment` or `sendPayment`."""
    name = own_name(action.tool, action.annotations) or action.tool.rpartition("__")[2]
    words = _in_words(name) or action.tool
    return words[:1].upper() + words[1:]


def _in_words(name: str) -> str:
    parted = re.sub(r"(?<=[a-z0-9])[A-Z](?=[a-z]|d?$)", lambda letter: f" {letter[0].lower()}", name)
    return re.sub(r"[_ -]+", " ", DOT.sub(" ", parted)).strip(" ")


def _key_arguments(action: Action) -> str:
    arguments, has_more = key_arguments(action.revision.args, ARGUMENTS_ROOM, action.revision.facts["targets"])
    return SEPARATOR.join([*map(_argument_in_words, arguments), *"…" * has_more])


def _argument_in_words(argument: Argument) -> str:
    """Such as `order A-104`. Text of several words is quoted, and no value can pass for two arguments."""
    name = _in_words(argument.name).removesuffix(" id") or argument.name
    if argument.text is None:
        return _("without %(name)s") % {"name": name}
    text = DOT.sub("·", argument.text.replace("\n", "↵"))
    if argument.is_string and not re.fullmatch(r"[^\s·“”]+", text):
        text = "“" + re.sub("[“”]", r"\\\g<0>", text) + "”"
    return text if name == "currency" and re.fullmatch("[A-Z]{3}", text) else f"{name} {text}"


def _differences(alike: list[Action]) -> dict[int, str]:
    """Calls that differ only where nobody can see it, in a secret or far into long arguments, are said to."""
    found = differences({action: action.revision.args for action in alike})
    has_several_tools = len({action.tool for action in alike}) > 1
    parts = {one: [*[one.tool] * has_several_tools, *map(_argument_in_words, found[one])] for one in alike}
    for same in grouped(alike, lambda action: tuple(parts[action])):
        if len({action.revision.fingerprint for action in same}) > 1:
            for action in same:
                parts[action].append(_("#%(number)d, which differs in a part not shown here") % {"number": action.pk})
    return {action.pk: SEPARATOR.join(parts[action]) for action in alike}


def _subjects(facts: Mapping[str, Any], args: Mapping[str, Any]) -> Sequence[str]:
    """What a headline names. An email's To comes before its copies."""
    if facts["kind"] in (Kind.BUILD, Kind.UNKNOWN):
        return list(facts["programs"])
    to = set(re.findall(r"[^\s,;<>'\"\[\]]+", str(args.get("to", "")).lower()))
    read = (facts["tables"] or facts["paths"] or facts["hosts"]) if facts["read_only"] else []
    return sorted(facts["targets"], key=lambda name: name.lower() not in to) or read


def _shortened(text: str) -> str:
    return Truncator(" ".join(masked(text[:2000]).split())).chars(140)


def _usual_schedule(minute: str, hour: str, day: str, month: str, weekday: str) -> str:
    if (hour, day, month, weekday) == ("*",) * 4:
        return _within_the_hour(minute)
    if not (minute.isdecimal() and hour.isdecimal() and month == "*"):
        return ""
    time = f"{int(hour):02}:{int(minute):02}"
    if day == weekday == "*":
        return _("Every day at %(time)s") % {"time": time}
    if weekday == "*" and day.isdecimal():
        return _("On day %(day)d of every month at %(time)s") % {"day": int(day), "time": time}
    if day == "*" and (weekdays := _weekdays(weekday)):
        return _("Every %(days)s at %(time)s") % {"days": _days(weekdays), "time": time}
    return ""


def _within_the_hour(minute: str) -> str:
    if minute.isdecimal():
        return _("Every hour at minute %(minute)d") % {"minute": int(minute)}
    step = re.fullmatch(r"\*/(\d+)", minute)
    return _("Every %(count)d minutes") % {"count": int(step[1])} if step and 60 % int(step[1]) == 0 else ""


def _weekdays(field: str) -> list[int]:
    """The days of a cron field, counted from Monday. Empty unless it has only days and ranges."""
    for number, name in enumerate(("sun", *DAYS[:6])):
        field = field.replace(name, str(number))
    if not re.fullmatch(r"\d(-\d)?(,\d(-\d)?)*", field):
        return []
    return sorted({(day - 1) % 7 for part in field.split(",") for day in range(int(part[0]), int(part[-1]) + 1)})


def _days(numbers: Iterable[int]) -> str:
    return pgettext("between the items of a list", ", ").join(WEEKDAYS.split()[number] for number in numbers)
