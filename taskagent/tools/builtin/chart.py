"""The `chart` tool."""

from typing import Any

from approvals.analysis import Kind
from approvals.undoability import WHOLLY
from taskagent.tools.builtin.files import SAVES, fingerprint, present_content, save, saving_facts
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder, clean_name, store_blob
from taskagent.tools.schema import arguments, field, path_field
from taskagent.tools.tool import Args, Grant, Inspection, PossibleFacts, Tool

MAX_POINTS = 400
MAX_SERIES = 8
MAX_SLICES = 20
TEXT = {"default": "", "maxLength": 200}
SERIES = arguments(
    "name",
    "values",
    name=field("string", "Name", "Shown in the legend.", maxLength=200),
    values=field(
        "array",
        "Values",
        "One number for each label, or null for a gap.",
        items={"type": ["number", "null"], "minimum": -1e18, "maximum": 1e18},
    ),
)


class Chart(Tool):
    name = "chart"
    keywords = (
        "chart graph plot draw diagram picture visualise visualize png "
        "图表 画图 成图 绘制 画一 画个 柱状 折线 饼图 趋势"
    )
    possible_facts = PossibleFacts(SAVES)
    description = "Draws a bar, line or pie chart and saves it as a PNG file, for a report or an attachment."
    schema = arguments(
        "labels",
        "series",
        path=path_field(default="chart.png"),
        type=field("string", "Type", "A pie takes one series.", enum=["bar", "line", "pie"], default="bar"),
        title=field("string", "Title", "Shown above the chart.", **TEXT),
        labels=field(
            "array", "Labels", "The categories or dates.", items={"type": "string"}, minItems=1, maxItems=MAX_POINTS
        ),
        series=field("array", "Series", "The numbers to draw.", items=SERIES, minItems=1, maxItems=MAX_SERIES),
        x_label=field("string", "Label axis", "What the labels are.", **TEXT),
        y_label=field("string", "Value axis", "What the values measure.", **TEXT),
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        name = clean_name(args["path"])
        _check(name, args)
        present = present_content(folder, name)
        facts = saving_facts(name, present)
        if facts.kind == Kind.CREATE:
            return Inspection(facts, undoability=WHOLLY)
        preview = {"kind": "picture", "sha256": store_blob(_draw(args)), "path": name, "replaces": fingerprint(present)}
        return Inspection(facts, preview, undoability=WHOLLY)

    def run(self, args: Args, grant: Grant) -> Any:
        return save(grant, clean_name(args["path"]), _draw(args))


def _check(name: str, args: Args) -> None:
    if not name.lower().endswith(".png"):
        raise ToolError(f"A chart is a PNG file, so {name} must end in .png.")
    for series in args["series"]:
        if len(series["values"]) != len(args["labels"]):
            raise ToolError(f"{series['name']!r} has {len(series['values'])} values for {len(args['labels'])} labels.")
    if args["type"] == "pie":
        values = [value or 0 for value in args["series"][0]["values"]]
        if len(args["series"]) > 1 or len(values) > MAX_SLICES:
            raise ToolError(f"A pie shows one series of up to {MAX_SLICES} values. Draw bars instead.")
        if min(values) < 0 or not any(values):
            raise ToolError("A pie needs a value above zero, and none below. Draw bars instead.")


def _draw(args: Args) -> bytes:
    from taskagent.tools.builtin.chart_drawing import draw  # matplotlib takes most of a second to import

    return draw(args)
