"""The live regions of the inbox's list. A page and a push get them from here, so the two cannot differ."""

from typing import NamedTuple

from django.utils.safestring import SafeString

from approvals.concerns.concern import ConcernKind
from approvals.models import Risk
from taskagent.pages.drawings import Drawings
from taskagent.pages.inbox.queue import Queue, Row
from taskagent.pages.inbox.undo import Promise
from taskagent.tasks.backlog import Outline
from taskagent.tasks.verbs.decide import is_for_bulk


class Look(NamedTuple):
    """All that decides how a row is drawn."""

    call: Outline  # the one whose card it leads to
    query: str
    is_mine: bool
    is_current: bool
    may_tick: bool
    size: int = 1
    opens: str = ""  # the address that lists its calls, if there are several
    is_one_tool: bool = True
    risk: str = ""  # the gravest
    escalated: int = 0
    difference: str = ""  # from the rows that would read the same
    concerned: int = 0  # of its calls
    is_paused: bool = False  # its task

    @property
    def concerns(self) -> list[str]:
        return [str(ConcernKind(kind).label) for kind in self.call.concerns]

    @property
    def is_kept_from_bulk(self) -> bool:
        """Whether it has no tick box only because of a concern."""
        return self.may_tick and not self.opens and self.call.risk == Risk.LOW and bool(self.call.concerns)

    @property
    def template(self) -> str:
        return "inbox/fold.html" if self.opens else "inbox/row.html"


def list_regions(queue: Queue, current: int | None, drawings: Drawings) -> dict[str, SafeString]:
    """`current` is the action whose card is open."""
    filters, page, waiting = queue.filters, queue.page, len(queue.reading.calls(False))
    looks = [_look(queue, row, current) for row in page]
    steps = queue.reading.steps([look.call.action for look in looks])
    apart = queue.reading.told_apart(tuple(look.call.action for look in looks if not look.opens))
    paused = {pk for pk, step in steps.items() if step.task.paused_by_id}
    looks = [
        look._replace(difference=apart.get(look.call.action, ""), is_paused=look.call.action in paused)
        for look in looks
    ]

    def draw(look: Look) -> SafeString:
        def context() -> dict[str, object]:
            step = steps[look.call.action]
            call: dict[str, object] = {"step": step, "action": step.action, "revision": step.action.revision}
            call["promise"] = Promise(step, step.action.revision)
            return {**call, "row": look, "is_tickable": look.may_tick and is_for_bulk(step)}

        return drawings.draw(look.template, look, context)

    rows = [draw(look) for look in looks if look.call.action in steps]
    listing = {
        "filters": filters,
        "rows": rows,
        "count": len(queue.matches),
        "kept_from_bulk": sum(look.is_kept_from_bulk for look in looks),
        "page": page,
        "previous": page.has_previous() and filters.url_with(page=page.number - 1),
        "next": page.has_next() and filters.url_with(page=page.number + 1),
    }
    menus = [(filters[name], options, filters.chosen.get(name)) for name, options in queue.choices]
    capped = queue.reading.capped
    return {
        "capped": drawings.draw("inbox/capped.html", capped, lambda: {"names": capped}),
        "waiting": drawings.draw("inbox/waiting.html", waiting, lambda: {"count": waiting}),
        "menus": drawings.draw("inbox/menus.html", (filters.asked, queue.choices), lambda: {"menus": menus}),
        "rows": drawings.draw(
            "inbox/rows.html", (filters.query, *looks, len(queue.matches), len(queue.rows)), lambda: listing
        ),
    }


def no_card(queue: Queue, drawings: Drawings) -> SafeString:
    is_whole = not (queue.filters.view or queue.filters.is_narrowed)
    state = {"is_whole": is_whole, "has_expired": is_whole and queue.reading.has_expired}
    return drawings.draw("inbox/no_card.html", tuple(state.items()), lambda: state)


def _look(queue: Queue, row: Row, current: int | None) -> Look:
    call, is_current = queue.first_of(row.calls), any(one.action == current for one in row.calls)
    is_mine = queue.is_mine(call)
    look = Look(call, queue.filters.query, is_mine, is_current, may_tick=is_mine and not queue.is_expired)
    if not row.shared:
        return look
    return look._replace(
        size=len(row.calls),
        opens=queue.filters.url_with(page=None, **{name: getattr(call, name) for name in row.shared}),
        is_one_tool="tool" in row.shared,
        risk=max({one.risk for one in row.calls}, key=Risk.values.index),
        escalated=sum(one.is_escalated for one in row.calls),
        concerned=sum(bool(one.concerns) for one in row.calls),
    )
