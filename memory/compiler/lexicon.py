"""What the runs of every kind of task show about a tool: its options, people's words for them, and its habits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

from literals.dates import DATE
from literals.json_values import is_plain, occurrences
from memory.compiler.runs import Run, Step
from memory.skills.triggers import CLAUSE, MAX_GOAL, NOBODY_IN_PARTICULAR, QUOTED, joined, sentences

MAX_CALLS = 300  # of each tool
MAX_WORDINGS = 60
MAX_OPTIONS = 12
USUAL_PAGES = (5, 10, 20, 25, 30, 50, 100, 200, 250, 500, 1000)
PARTICULARS = re.compile(rf"(?<!\w)(?:{QUOTED}|{DATE}|\S*[0-9@]\S*)(?!\w)", re.IGNORECASE)


class Lexicon:
    def __init__(self, runs: Sequence[Run]) -> None:
        self._calls: defaultdict[str, list[tuple[Run, Step]]] = defaultdict(list)
        for run in reversed(runs):
            for step in run.steps:
                if not step.error and (run.accepted or step.read_only) and len(self._calls[step.tool]) < MAX_CALLS:
                    self._calls[step.tool].append((run, step))
        self.options, self.synonyms = cache(self._options), cache(self._synonyms)
        self.page_size, self.nothing_found = cache(self._page_size), cache(self._nothing_found)

    def _options(self, tool: str, argument: str) -> list[str]:
        """The values of an argument that keeps to a few."""
        used = {(run.task, value) for run, step in self._calls[tool] if is_plain(value := step.args.get(argument))}
        given = {run.task for run, step in self._calls[tool] if argument in step.args}
        options = sorted({str(value) for _, value in used})
        return options if len(options) <= min(MAX_OPTIONS, len(used) * 2 / 3) and len(used) >= len(given) else []

    def _synonyms(self, tool: str, argument: str) -> dict[str, str]:
        """People's words for each option, from pairs of goals that differ in one phrase and in that option."""
        uses: defaultdict[str, set[str]] = defaultdict(set)
        for run, step in self._calls[tool] if self.options(tool, argument) else ():
            if run.accepted and isinstance(step.args.get(argument), str):
                uses[self._wording(run.goal, tool, argument)].add(step.args[argument])
        single = [(wording, min(values)) for wording, values in uses.items() if len(values) == 1][:MAX_WORDINGS]
        pairs = (pair for one, other in combinations(single, 2) for pair in _contrast(one, other))
        meanings = {option.replace("_", " ").lower(): option for option in self.options(tool, argument)}
        return {
            phrase: value
            for phrase, value in (dict(pairs) | meanings).items()
            if phrase in meanings or all(value in uses[wording] for wording in uses if occurrences(phrase, wording))
        }

    def _wording(self, goal: str, tool: str, argument: str) -> str:
        """The goal with dates, numbers, quotations and the options of other arguments blanked out."""
        wording = PARTICULARS.sub("_", joined(sentences(goal[:MAX_GOAL]))).lower()
        for other in sorted(set(self._calls[tool][0][1].args) - {argument}):
            for option in self.options(tool, other):
                wording = re.sub(rf"\b{re.escape(option.replace('_', ' ').lower())}\b", "_", wording)
        return wording

    def _page_size(self, tool: str) -> int | None:
        """The length at which the tool's lists pile up, and so were cut off. One length alone shows nothing."""
        sizes = Counter(len(result) for result in self._results(tool) if isinstance(result, list))
        longest = max(sizes, default=0)
        is_piled_up = sizes[longest] > (
            max(1, sizes[longest - 1]) if longest in USUAL_PAGES else 2 + 2 * sizes[longest - 1]
        )
        return longest if longest >= min(USUAL_PAGES) and is_piled_up and len(sizes) > 1 else None

    def _nothing_found(self, tool: str) -> list[str]:
        """What a tool that answers with lists says in place of an empty one."""
        texts = {result for result in self._results(tool) if isinstance(result, str) and len(result) < 100}
        return sorted(one for one in texts if re.match(r"(?i)(?:no|nothing|0)\b\D*$|没有|未找到", one))[:3]

    def _results(self, tool: str) -> list[Any]:
        return list({repr(sorted(step.args.items())): step.result for _, step in self._calls[tool]}.values())


def _contrast(one: tuple[str, str], other: tuple[str, str]) -> Iterator[tuple[str, str]]:
    these, those = one[0].split(), other[0].split()
    shared = 0
    for end in (0, -1):
        while these and those and these[end] == those[end]:
            del these[end], those[end]
            shared += 1
    phrases = " ".join(these), " ".join(those)
    is_phrase = all(is_plain(phrase) and "_" not in phrase for phrase in phrases)
    is_neutral = not re.search(f"{CLAUSE}|{NOBODY_IN_PARTICULAR}", " ".join(phrases))
    if one[1] != other[1] and shared >= 2 and is_phrase and is_neutral:
        yield from zip(phrases, (one[1], other[1]), strict=True)
