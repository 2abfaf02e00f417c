import re
from io import BytesIO
from threading import BoundedSemaphore

import pytest
from xlsxwriter import Workbook

from bounded import process
from taskagent.pages import attachments
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection
from tests.taskagent.pages.conftest import words_of
from tests.taskagent.tools.test_documents import pdf, run, scan, word

KEY = "ghp_" + "k3Jx9Qw7Lm2Zp5Rt8Vb1Nc4Hd6Fg0Ys3Ae7U"


@pytest.fixture
def attach(as_operator, task, call):
    """Gives the address from which a waiting email's card fetches the file."""
    Connection.objects.create(kind="mailbox", name="demo")

    def send(name, content):
        Folder(task.pk).write(name, content)
        step = call("send_email", {"to": ["a@example.com"], "subject": "S", "body": "B", "attachments": [name]})
        return re.search(r'hx-get="([^"]+/contents/0)"', as_operator.get(f"/inbox/{step.action_id}").text)[1]

    return send


@pytest.fixture
def shown(as_operator, attach):
    return lambda name, content: words_of(as_operator.get(attach(name, content)).text)


def workbook():
    with Workbook(file := BytesIO(), {"in_memory": True}) as book:
        summary, customers = book.add_worksheet("Summary"), book.add_worksheet("Customers")
        summary.write_row(0, 0, ["Growth", "Note"])
        summary.write(1, 0, 0.07, book.add_format({"num_format": "0%"}))
        summary.write(1, 1, "<b>Good</b>")
        for line in range(1200):
            customers.write_row(line, 0, [f"Customer {line}", f"XX00 {line:04}"] if line else ["Name", "Account"])
        customers.set_column(1, 1, options={"hidden": True})
        customers.hide()
    return file.getvalue()


@pytest.mark.parametrize("name", ["report.xlsx", "report.dat"])
def test_a_workbook_shows_what_it_hides_and_how_much_there_is(shown, name):
    page = shown(name, workbook())
    assert "2 sheets 1,202 rows 1 hidden sheet" in page
    assert "2 7% <b>Good</b>" in page
    assert "Customers Hidden The first 50 of 1,200 rows 2 columns 1 of them is hidden in the file" in page
    assert ("Customer 49 XX00 0049" in page, "Customer 50" in page) == (True, False)


def test_a_csv_file_is_a_table_whatever_its_delimiter_and_encoding(shown):
    page = shown("a.csv", "Liste des clients\n\nNom;Dû\nZoé Lefèvre;1,50\nRené Hébert;2,00\n".encode("cp1252"))
    assert "3 Nom Dû 4 Zoé Lefèvre 1,50" in page
    assert "Its encoding was guessed" in page


def test_documents_show_their_pages_and_what_is_left_out(shown):
    page = shown("a.pdf", pdf(scan, *(f"Clause {number}" for number in range(2, 23))))
    assert ("22 pages" in page, "Page 20 of 22 Clause 20" in page, "Clause 21" in page) == (True, True, False)
    assert "cut short" in page
    assert "without OCR: page 1" in page
    page = shown("a.docx", word(run("Dear &lt;i&gt;Ann") + run("unseen", "<w:vanish/>")))
    assert "Dear <i>Ann" in page
    assert "Its hidden text is left out" in page


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"User,API key,Note\nann,opensesame,{KEY}\nbob,opensesame,none\n"),
        ("a.csv", "Setting,Value\nHost,example.com\nPassword:,opensesame\n"),
        ("a.md", f"Use {KEY}"),
        ("a.txt", "x " * (attachments.MAX_SHOWN // 2 - 10) + KEY),
    ],
    ids=["column", "label", "markdown", "at the cut"],
)
def test_credentials_are_masked(shown, name, text):
    page = shown(name, text.encode())
    assert ("opensesame" in page, KEY[:12] in page, "May hold a secret" in page) == (False, False, True)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.xlsx", workbook()[:900], "damaged or incomplete"),
        ("a.pdf", b"%PDF-1.7 and no more", "damaged or incomplete PDF"),
        ("a.docx", bytes(range(8)), "of another format than its name says"),
        ("a.bin", bytes(range(8)), "Only pictures, text"),
        ("a.csv", b"", "It is empty"),
        ("a.csv", b'a,b\n"open,2\n', 'a,b "open,2 Line 2 opens a quote'),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_read_says_why(shown, name, content, words):
    assert words in shown(name, content)


def test_a_slow_file_is_given_up_and_holds_up_no_card_or_decision(as_operator, attach, send, task, monkeypatch):
    url = attach("a.xlsx", workbook())
    with monkeypatch.context() as hurried:
        hurried.setattr(process, "SECONDS", 0.0001)
        assert "takes too much time" in as_operator.get(url).text
    monkeypatch.setattr(attachments, "_readers", BoundedSemaphore(0))
    monkeypatch.setattr(attachments, "PATIENCE", 0)
    assert "Try again" in as_operator.get(url).text
    send("/inbox")
    assert task.steps.get().action.status == "approved"


def test_other_calls_list_the_files_that_they_use(as_operator, task, call):
    Folder(task.pk).write("a.txt", b"Packed")
    revision = call("zip", {"files": ["a.txt"], "path": "workspace/a.zip"}).action.revision
    url = f"/revisions/{revision.pk}/contents"
    assert f"{url}/0" in as_operator.get("/inbox").text
    assert ("Packed" in as_operator.get(f"{url}/0").text, as_operator.get(f"{url}/1").status_code) == (True, 404)


def test_a_long_cell_is_masked_before_it_is_cut(as_operator, attach):
    page = as_operator.get(attach("a.csv", f"name,note\nAnn,{'x ' * 490}{KEY} {'y' * 90}\n".encode())).text
    assert (KEY[:8] in page, "y…" in page) == (False, True)
