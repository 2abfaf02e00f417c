"""The text of PDF, Word and email files, by pages. It needs no Django."""

from taskagent.documents.document import Document, DocumentError, format_of, named_format
from taskagent.documents.process import read_document

__all__ = ["Document", "DocumentError", "format_of", "named_format", "read_document"]
