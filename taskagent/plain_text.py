"""A file's bytes as text."""

import chardet

# What may be guessed, and so what a caller may name instead.
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "big5hkscs", "cp932", "euc_jis_2004", "cp949", "cp874"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("iso8859-2", "koi8-r", "mac-roman"),
]


def decode(content: bytes, encoding: str | None = None) -> tuple[str, str] | None:
    """The text and its encoding, which chardet guesses unless it is given. None if the bytes are no such text."""
    if encoding is None:
        guess = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS, compat_names=False)
        encoding = guess["encoding"]
    try:
        return (content.decode(encoding).removeprefix("\ufeff"), encoding) if encoding else None
    except UnicodeError:
        return None
