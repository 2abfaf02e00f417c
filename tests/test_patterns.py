"""Before Python 3.11.5, a possessive group keeps part of a repetition that failed. Debian 12 has 3.11.2."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = ("approvals", "bounded", "literals", "memory", "taskagent")
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


def test_no_regular_expression_has_a_possessive_group():
    files = [path for name in PACKAGES for ending in ("py", "yaml") for path in (ROOT / name).rglob(f"*.{ending}")]
    assert len(files) > 100
    assert [path.relative_to(ROOT) for path in files if POSSESSIVE_GROUP.search(path.read_text())] == []
