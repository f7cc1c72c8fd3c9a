"""What every script does around its stage. It runs in escnn's environment too, on Python 3.11."""

import gc
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from c3nn.errors import InputError


@contextmanager
def job(snakemake: Any) -> Iterator[None]:
    """Choose the job's device, and send all output to its log. A failure's cause is shown too."""
    gc.freeze()  # the libraries' objects, which the collector would search again at every exit
    terminal = os.fdopen(os.dup(2), "w")
    # Descriptors, not sys.stdout, since compiled libraries print too.
    with Path(snakemake.log[0]).open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    try:
        logging.getLogger("c3nn").info("device: %s", claim_device(snakemake.resources.get("gpu")))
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


def claim_device(gpus: int | None) -> str:
    """The device of a job that asked for so many `gpus`. One that asked for none sees none."""
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return "cpu"

    from c3nn.core.devices import device_name

    name = device_name()
    if name == "cpu" and {"SLURM_JOB_GPUS", "SLURM_STEP_GPUS"} & os.environ.keys():
        raise InputError(
            "Slurm gave this job a GPU, and torch cannot use it; install a torch that was built "
            "for the node's driver, or set `gpu: false` under `cluster`"
        )
    return name
