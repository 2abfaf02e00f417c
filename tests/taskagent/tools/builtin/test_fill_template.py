from io import BytesIO

import pytest
from docx import Document
from PIL import Image

from taskagent.tools.errors import ToolError

ROWS = [{"item": "Tea | <b>&", "sold": 1234.565}, {"item": "茶\n{{ x }}", "sold": 2}]


def saved(document, **options):
    document.save(file := BytesIO(), **options)
    return file.getvalue()


def with_table(*rows):
    document = Document()
    table = document.add_table(0, 2)
    for texts in rows:
        for cell, text in zip(table.add_row().cells, texts, strict=True):
            cell.text = text
    return document


@pytest.fixture
def word(call, folder):
    def fill(document, **values):
        folder.write("form.docx", saved(document))
        call("fill_template", template="form.docx", path="out.docx", values=values)
        return Document(BytesIO(folder.read("out.docx")))

    return fill


def test_markdown_rows_stay_rows_and_pictures_are_pinned(propose, folder):
    source = "{% for r in rows %}\r\n| {{ r.item }} | {{ r.sold | number: 2 }} |\r\n{% endfor %}\r\n{{ pic | picture }}"
    folder.write("form.md", source.encode("utf-8-sig"))
    folder.write("a b.png", b"picture")
    filling = propose("fill_template", template="form.md", path="out.md", values={"rows": ROWS, "pic": "a b.png"})
    filling.run()
    assert (filling.facts.kind, set(filling.files)) == ("create", {"form.md", "a b.png"})
    assert folder.read("out.md").decode() == "| Tea \\| <b>& | 1,234.57 |\n| 茶 {{ x }} | 2.00 |\n![](a%20b.png)"


def test_placeholders_that_word_split_keep_their_format(word):
    document = Document()
    paragraph = document.add_paragraph("Dear ")
    paragraph.add_run("{").bold = True
    for text in ("{ na", "me }", "}, {{ title | default: “R&D” }}{% if n >", " 1 %} and all{% endif %}."):
        paragraph.add_run(text)
    document.sections[0].header.paragraphs[0].text = "For {{ name }}"
    filled = word(document, name="<A&B>\x010\x02", n=2)
    assert filled.paragraphs[0].text == "Dear <A&B>0, R&D and all."
    assert [run.text for run in filled.paragraphs[0].runs if run.bold] == ["<A&B>0"]
    assert filled.sections[0].header.paragraphs[0].text == "For <A&B>0"


@pytest.mark.parametrize(
    "rows",
    [
        [("{% for r in rows %}{{ r.item }}", "{{ r.sold }}{% endfor %}")],
        [("{% for r in rows %}", ""), ("{{ r.item }}", "{{ r.sold }}"), ("{% endfor %}", "")],
    ],
)
def test_table_rows_repeat(word, rows):
    table = word(with_table(("Item", "Sold"), *rows), rows=ROWS).tables[0]
    expected = [["Item", "Sold"], *([row["item"], str(row["sold"])] for row in ROWS)]
    assert [[cell.text for cell in row.cells] for row in table.rows] == expected
    assert not word(with_table(*rows), rows=[]).tables


def test_pictures_are_embedded(word, folder):
    folder.write("a.png", saved(Image.new("RGB", (2000, 1000)), format="png"))
    document = Document()
    for text in ("{% for name in names %}", "{{ name | picture }}{{ name | picture: 4 }}", "{% endfor %}"):
        document.add_paragraph(text)
    filled = word(document, names=["a.png", "a.png"])
    assert ([shape.width.cm for shape in filled.inline_shapes], len(filled.paragraphs)) == ([15, 4, 15, 4], 2)
    with pytest.raises(ToolError, match="not a PNG"):
        word(document, names=["form.docx"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ total }} {{ month }}", r"missing.*total.*\{\{ month \}\}"),
        ("{{ rows.__class__ }}", "missing"),
        ("{% include 'other.md' %}", "include"),
        ("{{ rows | replace: 'a', 'b' }}", "unknown filter"),
        ("{{ rows", "not closed"),
        ("{{ 'a' | number }}", "needs a number"),
        ("{{ 'gone.png' | picture }}", "no file named"),
        ("{{ (1..9999999999) | sum }}", "range"),
        ("{% for a in rows %}{% for b in rows %}{% endfor %}{% endfor %}", "past a limit"),
        ("{% for a in rows %}{{ long }}{% endfor %}", "past a limit"),
    ],
)
def test_templates_that_cannot_work(propose, folder, source, cause):
    folder.write("form.md", source.encode())
    with pytest.raises(ToolError, match=cause):
        propose("fill_template", template="form.md", path="out.md", values={"rows": [1] * 300, "long": "x" * 50_000})
