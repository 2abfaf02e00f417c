import re
from pathlib import Path


def documented(page, name):
    """A function from the Python example that defines it."""
    names = {}
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    [example] = [block for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL) if f"def {name}(" in block]
    exec(example, names)
    return names[name]
