"""The keys of the workflow's configuration."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from c3nn.learn.settings import Order, Settings, Size, settings_from_options
from c3nn.limits import MAX_BOX_SIZE, fewest_groups
from c3nn.maps.settings import Catalog
from c3nn.schema import Strict

# Names become folders, and Snakemake's wildcards.
NAME = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
_FOLDERS_OF_A_SCALE = ("benchmarks", "inferences", "logs", "tables")


def _no_braces(path: Path) -> Path:
    if set("{}") & set(str(path)):
        raise ValueError("must not hold { or }, which Snakemake takes for wildcards")
    return path.expanduser()


def _listed(names: Any) -> Any:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


Folder = Annotated[Path, AfterValidator(_no_braces)]


class ExperimentEntry(Settings):
    """Datasets to tell apart, and how. Figures show its `title` and the classes' `labels`.

    Its ladder is compared with that of a `reference` experiment on the same simulations.
    """

    classes: tuple[str, ...] = Field(min_length=2)
    trainer: Literal["paper", "gauss_newton"] = "paper"
    title: str | None = None
    labels: tuple[str, ...] | None = None
    reference: str | None = None


class InferenceEntry(Strict):
    """A dataset whose source is a design, and how its parameters are inferred."""

    dataset: str
    title: str | None = None
    size: Size = 31
    order: Order = 4
    min_scale: PositiveFloat | None = None
    resamples: int = Field(default=200, ge=20)
    seed: NonNegativeInt = 0

    @property
    def settings(self) -> Settings:
        return settings_from_options(**self.model_dump(exclude={"dataset", "title"}))


class Cluster(Strict):
    """Where Slurm runs the jobs. What is left out is the cluster's own default."""

    account: str | int | None = None
    partition: str | int | None = None
    gpu_partition: str | int | None = None
    gpu: bool = True


class Config(Catalog):
    """Everything that the Snakefile reads. config/README.md explains each key."""

    scale: str
    results: Folder = Path("results")
    scratch: Folder = Path("scratch")
    experiments: dict[str, ExperimentEntry] = Field(min_length=1)
    inferences: dict[str, InferenceEntry] = Field(default_factory=dict)
    only: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)] | None = None
    baselines: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]
    basis: Literal["closed_form", "escnn"] = "closed_form"
    workers: PositiveInt = 1
    threads: PositiveInt = 2
    cluster: Cluster = Cluster()
    cosmogrid_root: Path | None = None

    @property
    def selected(self) -> list[str]:
        """The experiments that `all` runs, in the order of Figure 8's rows."""
        return list(dict.fromkeys(self.only or self.experiments))

    @property
    def selected_sources(self) -> list[str]:
        """Those of the `selected` experiments' datasets."""
        datasets = [name for each in self.selected for name in self.experiments[each].classes]
        return list(dict.fromkeys(self.datasets[name].source for name in datasets))

    @property
    def references(self) -> dict[str, str]:
        """Of the `selected` experiments that have one."""
        named = {name: self.experiments[name].reference for name in self.selected}
        return {name: reference for name, reference in named.items() if reference}

    @property
    def contested(self) -> list[str]:
        """The experiments that the `baselines` target runs."""
        named = [name for name in self.selected if name in self.baselines]
        return named or self.selected

    @model_validator(mode="after")
    def _experiment_names_are_defined(self) -> Self:
        uses = [("only", name, "experiments") for name in self.only or ()]
        uses += [("baselines", name, "experiments") for name in self.baselines]
        for name, experiment in self.experiments.items():
            uses += [
                (f"experiments.{name}.classes", each, "datasets") for each in experiment.classes
            ]
            if experiment.reference:
                uses.append((f"experiments.{name}.reference", experiment.reference, "experiments"))
            for key in ("classes", "labels"):
                if (own := getattr(experiment, key)) and len(set(own)) < len(own):
                    raise ValueError(f"experiments.{name}.{key}: they must differ")
            if experiment.labels and len(experiment.labels) != len(experiment.classes):
                raise ValueError(f"experiments.{name}.labels: there must be one for each class")
        uses += [
            (f"inferences.{n}.dataset", e.dataset, "datasets") for n, e in self.inferences.items()
        ]
        for key, name, section in uses:
            if name not in (known := getattr(self, section)):
                raise ValueError(f"{key}: {name!r} is not among the {section} ({', '.join(known)})")
        return self

    @model_validator(mode="after")
    def _filters_fit_boxes(self) -> Self:
        for name, entry in self.experiments.items():
            axes = {self.sources[self.datasets[each].source].dimensions for each in entry.classes}
            if len(axes) > 1:
                raise ValueError(f"experiments.{name}.classes: cannot set boxes against flat maps")
            if axes == {3} and entry.largest_size > MAX_BOX_SIZE:
                raise ValueError(f"experiments.{name}: for boxes, size is at most {MAX_BOX_SIZE}")
        return self

    @model_validator(mode="after")
    def _inferences_have_designs(self) -> Self:
        for name, entry in self.inferences.items():
            source = self.datasets[entry.dataset].source
            parameters, groups = self.sources[source].design_size()
            if not parameters:
                raise ValueError(f"inferences.{name}: its source, {source}, is not a design")
            if groups < (fewest := fewest_groups(parameters)):
                raise ValueError(f"sources.{source}: needs {fewest} skies or more, not {groups}")
        return self

    @model_validator(mode="after")
    def _names_can_be_folders(self) -> Self:
        for section in ("sources", "datasets", "experiments", "inferences"):
            for name in getattr(self, section):
                if not re.fullmatch(NAME, name):
                    raise ValueError(f"{section}.{name}: use only letters, digits and _ . + -")
        for name in self.experiments.keys() & _FOLDERS_OF_A_SCALE:
            raise ValueError(f"experiments.{name}: the workflow needs this name for a folder")
        return self
