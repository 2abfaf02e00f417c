import re
from pathlib import Path


def documented(page, name):
    """A function from a page's Python example."""
    names = {}
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    return names[name]
