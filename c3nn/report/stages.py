"""Figures, tables and reports, from result files to files."""

from collections.abc import Sequence
from pathlib import Path


def experiment_report(folder: Path) -> None:
    """Write `folder`/figures/*.png and `folder`/report.html, after `interpret`."""
    raise NotImplementedError


def figure8(folders: Sequence[Path], out: Path) -> None:
    """Write `out`/figure8.{png,pdf,csv}, a row for each folder's summary.json."""
    raise NotImplementedError


def scale_report(folders: Sequence[Path], out: Path) -> None:
    """Write `out`/report.html and `out`/tables/*.csv, after `experiment_report` and `figure8`."""
    raise NotImplementedError
