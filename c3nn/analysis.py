"""The whole analysis of a user's maps, from the fit to the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from c3nn.interpret.interpretation import interpret
from c3nn.learn.design import Design
from c3nn.learn.fit import fit
from c3nn.learn.results import Run
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.workspace import Workspace, open_workspace
from c3nn.maps.mapset import MapSet
from c3nn.maps.parameters import ParameterTable
from c3nn.out_folder import check_out, publishing
from c3nn.provenance import record
from c3nn.report.phrases import listed
from c3nn.report.writing import experiment_report


def analyse(
    first: MapSet,
    second: MapSet,
    out: Path | str,
    settings: Settings,
    *,
    further: Sequence[MapSet] = (),
    overwrite: bool = False,
) -> Run:
    """Run every stage on two classes and any `further` ones, and leave the results in `out`.

    They appear only once all are ready. Until then the work is kept in a hidden folder there,
    from which the same call resumes. `overwrite` allows a folder that is not empty: earlier
    results are then replaced, and other files never are.
    """
    classes = [first, second, *further]
    check_out(Path(out), [each.origin for each in classes], overwrite)
    if len({each.name for each in classes}) < len(classes):
        classes = [replace(each, name=f"{each.name} ({n})") for n, each in enumerate(classes, 1)]
    title = " against ".join(each.name for each in classes)
    return _publish(Sample(classes, settings), settings, Path(out), title)


def infer(
    maps: MapSet,
    parameters: ParameterTable,
    out: Path | str,
    settings: Settings,
    *,
    grouped: bool = True,
    overwrite: bool = False,
) -> Run:
    """As `analyse`, for the `parameters` of one set of `maps`. `grouped` is as in `Design`."""
    check_out(Path(out), [maps.origin], overwrite)
    title = f"{listed([*parameters.names])} from {maps.name}"
    return _publish(Design(maps, parameters, settings, grouped), settings, Path(out), title)


def write_results(
    sample: Sample,
    settings: Settings,
    folder: Path,
    workspace: Workspace | None = None,
    **heading: Any,
) -> None:
    """Fit, interpret and report in `folder`. `heading` is a name, title and provenance."""
    fitted = fit(sample, settings, workspace)
    fitted.save_stages(folder)
    fitted.save(folder, **heading)
    interpret(sample, folder)
    experiment_report(folder)


def _publish(sample: Sample, settings: Settings, out: Path, title: str) -> Run:
    origins = " and ".join(each.label for each in sample.classes)
    provenance = record(settings.model_dump(mode="json"), origins)
    with publishing(out) as folder:
        workspace = open_workspace(folder.parent, sample, settings) if settings.trainer else None
        heading = {"name": out.resolve().name, "title": title, "provenance": provenance}
        write_results(sample, settings, folder, workspace, **heading)
    return Run(out)
