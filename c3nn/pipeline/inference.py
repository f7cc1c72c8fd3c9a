"""The jobs of the `inference` target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from c3nn.learn.csv_files import write_table
from c3nn.learn.design import Design
from c3nn.learn.inference_contest import compare_methods
from c3nn.learn.settings import Settings
from c3nn.maps.settings import Recipe
from c3nn.maps.store import open_store
from c3nn.report.inference_figure import plot_inference
from c3nn.report.style import save_png


def open_design(index: str, needs: Mapping[str, Any]) -> tuple[Design, Settings]:
    """The maps of a store.json with their source's parameters, for a job's `needs.inference`."""
    recipe, settings = Recipe(**needs["dataset"]["recipe"]), Settings(**needs["settings"])
    maps, skies = open_store(Path(index).parent), recipe.source.design(recipe)
    assert skies
    return Design(
        maps, replace(skies, values=skies.values[maps.groups.astype(int)]), settings
    ), settings


def write(results: Path, settings: Mapping[str, dict], rivals: Sequence[str]) -> None:
    """Write inference.{csv,png} in a scale's `results`. `settings` are each inference's."""
    tables = []
    for name, own in settings.items():
        folder = results / "inferences" / name
        files = {method: folder / "rivals" / f"{method}.csv" for method in rivals}
        tables.append(compare_methods(folder / "result", files, Settings(**own)))
    write_table(results / "inference.csv", table := pd.concat(tables))
    save_png(plot_inference(table), results / "inference.png")
