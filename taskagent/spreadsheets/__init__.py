"""Reads tables as people save them, and writes tables that spreadsheet programs open safely. It needs no Django."""

from taskagent.spreadsheets.limits import SpreadsheetError
from taskagent.spreadsheets.reading import read_rows, read_tables
from taskagent.spreadsheets.sheet import Column, Hints, Row, Sheet, Table
from taskagent.spreadsheets.writing import csv_lines, write_csv, write_xlsx

__all__ = [
    "Column",
    "Hints",
    "Row",
    "Sheet",
    "SpreadsheetError",
    "Table",
    "csv_lines",
    "read_rows",
    "read_tables",
    "write_csv",
    "write_xlsx",
]
