"""Learning from first to last. The command line, the estimator and the workflow all come here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from c3nn.files import write_json
from c3nn.learn.csv_files import write_table
from c3nn.learn.moment_names import columns
from c3nn.learn.predictor import Predictor
from c3nn.learn.results import SUMMARY_FORMAT
from c3nn.learn.round_one import RoundOne, round_one
from c3nn.learn.round_two import RoundTwo
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.splits import SPLITS
from c3nn.learn.workspace import Workspace


@dataclass(frozen=True)
class Fit:
    """All that was learned from a sample."""

    sample: Sample
    round_one: RoundOne
    round_two: RoundTwo
    predictor: Predictor

    def summary(self) -> dict[str, Any]:
        """What summary.json says of the maps and the result. It needs test maps."""
        sample, rows = self.sample, {split: self.sample.splits == split for split in SPLITS}
        return {
            "classes": self.predictor.classes,
            "source": " and ".join(sample.sources),
            **self.round_two.totals(),
            "activations": self.round_two.activations(),
            "moments": self.round_two.moments(),
            "independent": all(each.independent for each in sample.classes),
            "pixel_arcmin": sample.window.pixel_arcmin,
            "map_shape": list(sample.window.shape),
            "maps": {split: np.bincount(sample.labels[rows[split]]).tolist() for split in SPLITS},
            "groups": {split: len(set(sample.groups[rows[split]])) for split in SPLITS},
            **self.round_one.choice,
        }

    def save(self, folder: Path, *, name: str, title: str, provenance: dict[str, Any]) -> None:
        """Write path.csv, the model's two files and summary.json. Round one saves its own."""
        write_table(folder / "path.csv", self.round_two.table())
        self.predictor.save(folder)
        heading = {"format": SUMMARY_FORMAT, "name": name, "title": title}
        write_json(folder / "summary.json", heading | self.summary() | {"provenance": provenance})


def fit(
    sample: Sample,
    settings: Settings,
    workspace: Workspace | None = None,
    *,
    trained: RoundOne | None = None,
) -> Fit:
    """Find the filters (round one), and follow the regularization path of their moments (two).

    Args:
        sample: The maps.
        settings: The model, its trainer and the seed.
        workspace: Where work is kept, to be resumed. Without one, nothing is left on disk.
        trained: Round one, if an earlier job has run it.
    """
    trained = trained or round_one(sample, settings, workspace)
    model = trained.model
    moments = trained.moments[columns(model.filters, model.order)].to_numpy(float)
    path = RoundTwo(sample, moments, model, settings)
    names = [each.name for each in sample.classes]
    predictor = Predictor(names, model, sample.window, trained.tensors["weights"], path.head)
    return Fit(sample, trained, path, predictor)
