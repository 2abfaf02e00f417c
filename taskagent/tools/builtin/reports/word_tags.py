"""Moves a Word template's placeholders to where Liquid needs them."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from docx.oxml.ns import qn

from taskagent.tools.builtin.reports.language import ONLY_TAGS, PLACEHOLDER

TEXT, PARAGRAPH, ROW = qn("w:t"), qn("w:p"), qn("w:tr")
LIFTED = "lifted"  # holds tags that stand between paragraphs or rows
STRAIGHT = str.maketrans("\u201c\u201d\u201e\u2018\u2019\u00a0", '"""\'\' ')
LOOP = re.compile(r"\{%-?\s*(end)?for\b")


def arrange(root: Any) -> None:
    for paragraph in root.iter(PARAGRAPH):
        _join_runs([text for text in paragraph.iter(TEXT) if next(text.iterancestors(PARAGRAPH)) is paragraph])
    for row in list(root.iter(ROW)):
        if not _lift(row):
            _repeat_row(row)
    for paragraph in list(root.iter(PARAGRAPH)):
        _lift(paragraph)


def _join_runs(texts: list[Any]) -> None:
    """Word splits a placeholder wherever it was edited or spell-checked. It moves to the run where it starts."""
    starts = [0, *accumulate(len(text.text or "") for text in texts)]
    for found in reversed(list(PLACEHOLDER.finditer("".join(text.text or "" for text in texts)))):
        first, last = (bisect_right(starts, at) - 1 for at in (found.start(), found.end() - 1))
        before, after = (
            texts[first].text[: found.start() - starts[first]],
            texts[last].text[found.end() - starts[last] :],
        )
        for text in texts[first : last + 1]:
            text.text = ""
            text.set(qn("xml:space"), "preserve")
        texts[first].text = before + found[0].translate(STRAIGHT)
        texts[last].text += after


def _lift(element: Any) -> bool:
    """A paragraph or row that holds only tags gives way to them."""
    words = "".join(text.text or "" for text in element.iter(TEXT))
    if not ONLY_TAGS.fullmatch(words) or next(element.iter(qn("w:drawing"), qn("w:sectPr")), None) is not None:
        return False
    element.getparent().replace(element, _lifted(element, "".join(PLACEHOLDER.findall(words))))
    return True


def _repeat_row(row: Any) -> None:
    """A loop that opens in a row's first cell and closes in another repeats the row."""
    texts = [text for text in row.iter(TEXT) if (text.text or "").strip()]
    if len(texts) < 2 or texts[0] in set(next(texts[-1].iterancestors(qn("w:tc"))).iter(TEXT)):
        return
    opening, closing = PLACEHOLDER.findall(texts[0].text)[:1], PLACEHOLDER.findall(texts[-1].text)[-1:]
    first_cell = "".join(text.text or "" for text in next(texts[0].iterancestors(qn("w:tc"))).iter(TEXT))
    loops = LOOP.findall(first_cell)
    if LOOP.findall("".join(opening + closing)) == ["", "end"] and loops.count("") > loops.count("end"):
        texts[0].text = texts[0].text.replace(opening[0], "", 1)
        texts[-1].text = "".join(texts[-1].text.rsplit(closing[0], 1))
        row.addprevious(_lifted(row, opening[0]))
        row.addnext(_lifted(row, closing[0]))


def _lifted(sibling: Any, tags: str) -> Any:
    element = sibling.makeelement(LIFTED)
    element.text = tags
    return element
