"""An experiment's result files, readable without torch."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from c3nn.files import read_json
from c3nn.learn.csv_files import read_table

SUMMARY_FORMAT = 2


class Run:
    """A finished experiment's folder, from the workflow or from `c3nn fit`.

    `moments`, `path`, `training` and `trials` exist only where the paper's filter was trained.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Accuracies, activations, settings and provenance."""
        return read_json(self.folder / "summary.json", version=SUMMARY_FORMAT)

    @cached_property
    def weights(self) -> np.ndarray:
        """The trained filters, (filters, channels, size, size)."""
        return load_file(self.folder / "model.safetensors")["weights"]

    @cached_property
    def ladder_weights(self) -> np.ndarray:
        """The ladder's leading filters for orders 2, 3 and 4, (orders, channels, size, size)."""
        return load_file(self.folder / "ladder" / "model.safetensors")["weights"]

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Each map's label, group, fold, and held-out output from every step of the ladder."""
        return read_table(self.folder / "ladder" / "steps.csv")

    @cached_property
    def example(self) -> pd.DataFrame:
        """Draws from one held-out map's posterior at each `order`, after `c3nn infer`."""
        return read_table(self.folder / "ladder" / "example.csv")

    @cached_property
    def moments(self) -> pd.DataFrame:
        """Each map's label, group, split and moments."""
        return read_table(self.folder / "moments.csv")

    @cached_property
    def path(self) -> pd.DataFrame:
        """Round two's coefficients and accuracies along falling λ."""
        return read_table(self.folder / "path.csv")

    @cached_property
    def training(self) -> pd.DataFrame:
        """Round one's losses and accuracies, a row an epoch."""
        return read_table(self.folder / "training.csv")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The tuning's trials; none if the hyper-parameters were fixed."""
        return read_table(self.folder / "trials.csv")
