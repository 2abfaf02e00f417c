"""Bars, labels and cells. A page has hundreds, and a template would spend most of the page's time on them.

Widths are percentages and heights are pixels, so text keeps its size on any screen. Links in a drawing take no focus,
since a table has the same ones.
"""

from collections.abc import Iterable
from html import escape

from django.utils.safestring import SafeString

from taskagent.pages.insights.figures import Figure


def bar(figure: Figure, name: str, tone: str, *, x: float, width: float, y: int, height: int) -> SafeString:
    return SafeString(
        f'<a href="{escape(figure.url)}" class="tone-{escape(tone)}" tabindex="-1">'
        f"<title>{escape(name)}: {escape(figure.text)}</title>"
        f'<rect x="{x:.2f}%" y="{y:d}" width="{width:.2f}%" height="{height:d}" rx="2"/></a>'
    )


def label(figure: Figure, *, x: float, y: int) -> SafeString:
    text = f'<text x="{x:.2f}%" y="{y:d}">{escape(figure.text)}</text>'
    return SafeString(f'<a href="{escape(figure.url)}" tabindex="-1">{text}</a>')


def tick(name: str, *, x: float, y: int) -> SafeString:
    return SafeString(f'<text class="axis" x="{x:.2f}%" y="{y:d}">{escape(name)}</text>')


def cells(figures: Iterable[Figure]) -> SafeString:
    return together(SafeString(f'<td align="right">{figure}</td>') for figure in figures)


def together(parts: Iterable[SafeString]) -> SafeString:
    return SafeString("".join(parts))
