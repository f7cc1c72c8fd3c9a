"""A copy of a scale's results that is small enough to commit."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from PIL import Image

from c3nn.errors import InputError
from c3nn.files import whole
from c3nn.learn.csv_files import write_table

LIMIT_BYTES = 5_000_000


def write(results: Path, kept: Iterable[Path], out: Path) -> None:
    """Copy the `kept` files and folders, at their paths within `results`, to `out`.

    Pictures are reduced to a palette, which plots bear well. costs.csv is added.
    """
    write_table(out / "costs.csv", costs(results / "benchmarks"))
    files = [file for path in kept for file in (path.glob("[!.]*") if path.is_dir() else [path])]
    size = 0
    for file in files:
        with whole(out / file.relative_to(results)) as partial:
            if file.suffix == ".png":
                with Image.open(file) as picture:
                    reduced = picture.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
                reduced.save(partial, optimize=True)
            else:
                shutil.copyfile(file, partial)
            size += partial.stat().st_size
    if size > LIMIT_BYTES:
        raise InputError(
            f"{out}: would hold {size / 1e6:.1f} MB, over the limit of {LIMIT_BYTES / 1e6:g} MB; "
            "name fewer experiments with `only`"
        )


def costs(benchmarks: Path) -> pd.DataFrame:
    """Each rule's jobs, the sum of their seconds, and the most memory that one held, in MB."""
    jobs = pd.concat(
        pd.read_table(file).assign(rule=Path(file.relative_to(benchmarks).parts[0]).stem)
        for file in sorted(benchmarks.rglob("*.tsv"))
    )
    # A job that ends before it is first sampled has no figure for memory.
    jobs["max_rss"] = pd.to_numeric(jobs["max_rss"], errors="coerce")
    totals = {"jobs": ("s", "size"), "seconds": ("s", "sum"), "peak_mb": ("max_rss", "max")}
    return jobs.groupby("rule").agg(**totals).round().reset_index()
