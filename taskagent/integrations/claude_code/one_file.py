"""The hook as one file: a zip of the very modules that `taskagent hook` runs, which Python runs as it is."""

from importlib.resources import files
from io import BytesIO
from zipfile import ZipFile, ZipInfo

NAME = "taskagent_hook.pyz"
PLACE = f"~/.claude/hooks/{NAME}"
HOOK = "integrations/claude_code"
MODULES = (
    *("__init__", "integrations/__init__", "integrations/client"),
    *(f"{HOOK}/{name}" for name in ("__init__", "bookkeeping", "command", "disk", "events", "project")),
)


def hook_file() -> bytes:
    """The same bytes for everyone: it holds no address, token or date."""
    members = {"__main__": f"{HOOK}/__main__"} | {f"taskagent/{module}": module for module in MODULES}
    content = BytesIO()
    with ZipFile(content, "w") as archive:
        for name, module in members.items():
            archive.writestr(ZipInfo(f"{name}.py"), files("taskagent").joinpath(f"{module}.py").read_bytes())
    return content.getvalue()
