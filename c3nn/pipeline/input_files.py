"""Noticing that a user's file was replaced, even by an older one."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

BLOCKS, BLOCK_BYTES = 16, 2**16


def identity(files: Iterable[Path]) -> str:
    """A digest of the files' names, sizes and times, and of 1 MB spread through each.

    Reading all of CosmoGrid would take hours. The samples tell apart files of one size and time,
    which archives often hold.
    """
    digest = hashlib.sha256()
    for file in files:
        status = file.stat()
        digest.update(repr((str(file), status.st_size, status.st_mtime_ns)).encode())
        last = max(status.st_size - BLOCK_BYTES, 0)
        with file.open("rb", buffering=0) as content:
            for start in sorted({last * block // (BLOCKS - 1) for block in range(BLOCKS)}):
                content.seek(start)
                digest.update(content.read(BLOCK_BYTES))
    return digest.hexdigest()[:20]
