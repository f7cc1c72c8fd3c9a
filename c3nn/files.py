"""Files that are written whole or not at all, and carry their format's version."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from c3nn.errors import InputError


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a hidden neighbour of `path` to write to; it becomes `path` only on success.

    The neighbour keeps the suffix, which numpy and matplotlib go by. Its name is fixed, so a
    restarted job overwrites what a killed one left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial.{path.name}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content`, whole or not at all."""
    with whole(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: a NaN is an error here, not in some later reader."""
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    write_bytes(path, f"{text}\n".encode())


def read_json(path: Path, *, version: int) -> dict[str, Any]:
    """Read a JSON object that c3nn wrote, whose "format" must be `version` or an earlier one."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error
    found = content.get("format") if isinstance(content, dict) else None
    if found not in range(1, version + 1):
        raise InputError(f"{path}: has format {found}, and this c3nn reads up to {version}")
    return content
