"""The keys of the workflow's configuration."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from c3nn.learn.settings import Settings
from c3nn.maps.settings import Catalog
from c3nn.schema import Strict

# Names become folders, and Snakemake's wildcards.
NAME = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
_FOLDERS_OF_A_SCALE = ("benchmarks", "logs", "tables")


def _no_braces(path: Path) -> Path:
    if set("{}") & set(str(path)):
        raise ValueError("must not hold { or }, which Snakemake takes for wildcards")
    return path.expanduser()


def _listed(names: Any) -> Any:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


Folder = Annotated[Path, AfterValidator(_no_braces)]


class ExperimentEntry(Settings):
    """Two datasets to tell apart, and how. Figures show its `title` and the classes' `labels`."""

    classes: tuple[str, str]
    trainer: Literal["paper", "gauss_newton"] = "paper"
    title: str | None = None
    labels: tuple[str, str] | None = None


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
            for key in ("classes", "labels"):
                if (pair := getattr(experiment, key)) and pair[0] == pair[1]:
                    raise ValueError(f"experiments.{name}.{key}: the two must differ")
        for key, name, section in uses:
            if name not in (known := getattr(self, section)):
                raise ValueError(f"{key}: {name!r} is not among the {section} ({', '.join(known)})")
        return self

    @model_validator(mode="after")
    def _names_can_be_folders(self) -> Self:
        for section in ("sources", "datasets", "experiments"):
            for name in getattr(self, section):
                if not re.fullmatch(NAME, name):
                    raise ValueError(f"{section}.{name}: use only letters, digits and _ . + -")
        for name in self.experiments.keys() & _FOLDERS_OF_A_SCALE:
            raise ValueError(f"experiments.{name}: the workflow needs this name for a folder")
        return self
