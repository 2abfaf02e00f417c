"""Tells what a Git index stages.

An index also caches each file's times, so even `git status` rewrites it. That is no change that an undo must spare.
"""

import hashlib

HEADERS = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")  # the versions that Git writes by default. See gitformat-index(5)
COUNT, FIRST_ENTRY, CHECKSUM_BYTES = slice(8, 12), 12, 20
MODE, OBJECT, NAME = slice(24, 28), 40, 62  # within an entry
FLAGS, HAS_MORE_FLAGS = 60, 0x40


def staged_digest(content: bytes) -> str:
    """A digest of all but the cached times, inodes and sizes. "" unless the content is such an index."""
    if not content.startswith(HEADERS):
        return ""
    body, checksum = content[:-CHECKSUM_BYTES], content[-CHECKSUM_BYTES:]
    if hashlib.sha1(body, usedforsecurity=False).digest() != checksum:
        return ""
    digest, start = hashlib.sha256(), FIRST_ENTRY
    for _ in range(int.from_bytes(body[COUNT])):
        if not (fixed := body[start : start + NAME])[FLAGS:]:
            return ""
        if (end := body.find(b"\0", start + NAME + (2 if fixed[FLAGS] & HAS_MORE_FLAGS else 0))) < 0:
            return ""
        digest.update(fixed[MODE] + body[start + OBJECT : end + 1])
        start += (end - start) // 8 * 8 + 8
    digest.update(body[start:])
    return digest.hexdigest()
