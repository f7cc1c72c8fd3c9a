"""What every script does around its stage."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from c3nn.errors import InputError


@contextmanager
def logged(log: str) -> Iterator[None]:
    """Send all output to the file `log`, and the cause of a failure to the terminal as well."""
    terminal = os.fdopen(os.dup(2), "w")
    # Descriptors, not sys.stdout, since compiled libraries print too.
    with Path(log).open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    try:
        yield
    except Exception as error:
        # A full disk is one of the failures, and takes the log with it.
        with suppress(OSError):
            traceback.print_exc(file=sys.stderr)
        actionable = isinstance(error, InputError | OSError)
        print(
            f"Error: {error}" if actionable else traceback.format_exc(), file=terminal, flush=True
        )
        raise SystemExit(1) from error
