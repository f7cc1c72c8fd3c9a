"""The table and the figure of the `validation` target."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from c3nn.learn.csv_files import write_table
from c3nn.maps.kept_skies import open_kept
from c3nn.maps.nbody.validation import Spectra, measure_spectra, validation_table
from c3nn.maps.redshifts import distributions
from c3nn.maps.settings import Recipe
from c3nn.maps.store import load_arrays
from c3nn.maps.unobserved import FlatFields
from c3nn.report.style import save_png
from c3nn.report.validation_figure import plot_validation
from c3nn.sources.nbody import NBody


def write(needs: Mapping[str, Mapping[str, Any]], scratch: Path, results: Path) -> None:
    """Write validation.{csv,png} in `results`, for the N-body sources in the folder `scratch`.

    A source's response is that to the first one which differs from it in nothing but cosmology.
    """
    tables = []
    bases: dict[str, Spectra] = {}
    for name, own in needs.items():
        recipe = Recipe(**own["recipe"])
        source = recipe.source
        assert isinstance(source, NBody) and recipe.redshifts
        simulation = source.simulation(recipe)
        with load_arrays(scratch / name / "prepared.npz") as arrays:
            prepared = dict(arrays)
        kept = (open_kept(scratch / name / f"skies_{n}.npz") for n in range(source.shard_count()))
        shards = (each for each in kept if isinstance(each, FlatFields))
        spectra = measure_spectra(shards, simulation, prepared, *distributions(recipe.redshifts))
        alike = source.model_dump_json(exclude={"cosmology", "simulations_per_shard", "gpu"})
        table = validation_table(spectra, prepared["skewness"], bases.get(alike))
        bases.setdefault(alike, spectra)
        tables.append(table.assign(name=name, source=source.description))
    write_table(results / "validation.csv", joined := pd.concat(tables))
    save_png(plot_validation(joined), results / "validation.png")
