"""Learning from first to last. The command line, the estimator and the workflow all come here."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c3nn.files import write_json
from c3nn.learn.climb import Ladder, climb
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


class FilterFit(NamedTuple):
    """The paper's analysis: the filters, and the regularization path of their moments."""

    round_one: RoundOne
    round_two: RoundTwo


@dataclass(frozen=True)
class Fit:
    """All that was learned from a sample. Its model is the `filter`'s if there is one."""

    sample: Sample
    settings: Settings
    ladder: Ladder
    filter: FilterFit | None

    @property
    def predictor(self) -> Predictor:
        if not self.filter:
            return self.ladder.predictor
        trained, path = self.filter
        own: dict[str, Any] = {
            "model": trained.model,
            "weights": trained.tensors["weights"],
            "head": path.head,
        }
        return replace(self.ladder.predictor, kind="filter", **own)

    def activations(self) -> list[dict[str, Any]]:
        """The filter's moments as they activate, or else the orders that add, lowest first."""
        if self.filter:
            return self.filter.round_two.activations()
        names = {"order": "order", "gain": "test_gain", "gain_interval": "test_gain_interval"}
        adding = [entry for entry in self.ladder.findings["orders"] if entry["adds"]]
        return [{new: entry[old] for old, new in names.items() if old in entry} for entry in adding]

    def summary(self) -> dict[str, Any]:
        """What summary.json says of the maps and the result. A filter needs test maps."""
        sample, ladder = self.sample, dict(self.ladder.findings)
        orders = ladder.pop("orders")
        if self.filter:
            trained, path = self.filter
            rows = {split: sample.splits == split for split in SPLITS}
            result = path.totals() | {"moments": path.moments()} | trained.choice
        else:  # every map has served in every role
            rows = dict.fromkeys(SPLITS, sample.rows)
            result = {"model": self.settings.model.model_dump() | {"filters": 0}, "trainer": None}
            if posterior := self.predictor.posterior:
                result["parameters"] = posterior.prior.describe(posterior.names)
            else:
                result |= {"accuracy": ladder["accuracy"], "test_interval": orders[-1]["interval"]}
        return {
            "classes": self.predictor.classes,
            "source": " and ".join(sample.sources),
            "orders": orders,
            "ladder": ladder,
            "activations": self.activations(),
            **result,
            "independent": all(each.independent for each in sample.classes),
            "related_maps": sample.related,
            "filled_maps": sum(each.filled for each in sample.classes),
            **sample.window.sizes(),
            "map_shape": list(sample.window.shape),
            "min_scale": self.settings.min_scale,
            "offset": sample.conditioning.offset,
            "maps": {split: np.bincount(sample.labels[rows[split]]).tolist() for split in SPLITS},
            "groups": {split: len(set(sample.groups[rows[split]])) for split in SPLITS},
        }

    def save(self, folder: Path, *, name: str, title: str, provenance: dict[str, Any]) -> None:
        """Write the model's two files, summary.json and, for a filter, path.csv."""
        if self.filter:
            write_table(folder / "path.csv", self.filter.round_two.table())
        self.predictor.save(folder, orders_=self.ladder.findings["orders"])
        heading = {"format": SUMMARY_FORMAT, "name": name, "title": title}
        write_json(folder / "summary.json", heading | self.summary() | {"provenance": provenance})

    def save_stages(self, folder: Path) -> None:
        """Write the ladder and round one, as the workflow's earlier jobs do."""
        self.ladder.save(folder)
        if self.filter:
            self.filter.round_one.save(folder)


def fit(
    sample: Sample,
    settings: Settings,
    workspace: Workspace | None = None,
    *,
    ladder: Ladder | None = None,
    trained: RoundOne | None = None,
) -> Fit:
    """Climb the ladder and, if `settings` name a trainer, make the paper's analysis.

    Args:
        sample: The maps.
        settings: The model, its trainer and the seed.
        workspace: Where training is kept, to be resumed. Without one, nothing is left on disk.
        ladder, trained: The ladder and round one, if earlier jobs have run them.
    """
    ladder = ladder or climb(sample, settings)
    filter = fit_filter(sample, settings, workspace, trained) if settings.trainer else None
    return Fit(sample, settings, ladder, filter)


def fit_filter(
    sample: Sample,
    settings: Settings,
    workspace: Workspace | None = None,
    trained: RoundOne | None = None,
) -> FilterFit:
    """Find the filters (round one), and follow the regularization path of their moments (two)."""
    trained = trained or round_one(sample, settings, workspace)
    moments = trained.moments[columns(trained.model.filters, trained.model.order)].to_numpy(float)
    return FilterFit(trained, RoundTwo(sample, moments, trained.model, settings))
