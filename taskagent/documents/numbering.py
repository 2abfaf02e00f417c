"""The numbers of a Word file's lists and clauses, which it does not store but counts as it draws them."""

import re
from xml.etree.ElementTree import Element

LEVELS = 9
MAX_SPELT = 1000
ROMAN = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
ROMAN |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}


def value(node: Element, path: str) -> str:
    found = node.find(path)
    return "" if found is None else found.get("val", "")


class Numbering:
    def __init__(self, numbering: Element, styles: Element) -> None:
        self._styles = {style.get("styleId"): style for style in styles.findall("style")}
        self._lists = {one.get("numId"): one for one in numbering.findall("num")}
        self._designs = {one.get("abstractNumId"): one for one in numbering.findall("abstractNum")}
        self._counts: dict[str, dict[int, int]] = {}  # by design and level: lists of one design count on together
        self._begun: set[tuple[str, int]] = set()

    def next_label(self, paragraph: Element) -> str:
        """Such as "4.2", "(b)" or "-". Ask for each paragraph once, in order."""
        key, depth = self._setting(paragraph, "numId"), min(int(self._setting(paragraph, "ilvl") or 0), LEVELS - 1)
        if key not in self._lists or (level := self._level(key, depth)) is None:
            return ""
        if value(level, "numFmt") == "bullet":
            return f"{'  ' * depth}-"
        counts = self._counts.setdefault(value(self._lists[key], "abstractNumId"), {})
        restart = value(self._lists[key], f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (key, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(value(level, "start") or 0)
        self._begun.add((key, depth))
        for deeper in range(depth + 1, LEVELS):
            counts.pop(deeper, None)

        def number(mark: re.Match[str]) -> str:
            if (shown := self._level(key, at := int(mark[1]) - 1)) is None:
                return ""
            style = "decimal" if level.find("isLgl") is not None else value(shown, "numFmt")
            return _spelt(counts.setdefault(at, int(value(shown, "start") or 0)), style)

        return re.sub(r"%([1-9])", number, value(level, "lvlText"))

    def _setting(self, paragraph: Element, name: str) -> str:
        """The paragraph's own, or else its style's."""
        node, style = paragraph, value(paragraph, "pPr/pStyle")
        for _ in range(20):  # styles may be based on each other in a circle
            if (found := value(node, f"pPr/numPr/{name}")) or style not in self._styles:
                break
            node, style = self._styles[style], value(self._styles[style], "basedOn")
        return found

    def _level(self, key: str, depth: int) -> Element | None:
        own = self._lists[key].find(f"lvlOverride[@ilvl='{depth}']/lvl")
        design = self._designs.get(value(self._lists[key], "abstractNumId"))
        return own if own is not None or design is None else design.find(f"lvl[@ilvl='{depth}']")


def _spelt(number: int, style: str) -> str:
    if style.endswith(("Letter", "Roman")) and 0 < number < MAX_SPELT:
        rounds, letter = divmod(number - 1, 26)
        text = _roman(number) if style.endswith("Roman") else chr(ord("A") + letter) * (rounds + 1)
        return text.lower() if style.startswith("lower") else text
    return {"none": "", "decimalZero": f"{number:02}"}.get(style, str(number))


def _roman(number: int) -> str:
    text = ""
    for letters, worth in ROMAN.items():
        times, number = divmod(number, worth)
        text += letters * times
    return text
