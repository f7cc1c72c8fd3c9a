"""The whole analysis of two classes of maps, from tuning to the report."""

from dataclasses import replace
from pathlib import Path

from c3nn import provenance
from c3nn.interpret.interpretation import interpret
from c3nn.learn.fit import fit
from c3nn.learn.results import Run
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.workspace import open_workspace
from c3nn.maps.mapset import MapSet
from c3nn.out_folder import check_out, publishing
from c3nn.report.writing import experiment_report


def analyse(
    first: MapSet, second: MapSet, out: Path | str, settings: Settings, *, overwrite: bool = False
) -> Run:
    """Run every stage on the maps of two classes, and leave the results in `out`.

    They appear only once all are ready. Until then the work is kept in a hidden folder there,
    from which the same call resumes. `overwrite` allows a folder that is not empty: earlier
    results are then replaced, and other files never are.
    """
    out, classes = Path(out), [first, second]
    check_out(out, [each.origin for each in classes], overwrite)
    if first.name == second.name:
        classes = [replace(each, name=f"{each.name} ({n})") for n, each in enumerate(classes, 1)]
    sample = Sample(classes, settings)  # bad maps are refused before anything is written

    with publishing(out) as folder:
        workspace = open_workspace(folder.parent, sample, settings) if settings.trainer else None
        fitted = fit(sample, settings, workspace)
        origins = " and ".join(each.label for each in classes)
        fitted.save_stages(folder)
        fitted.save(
            folder,
            name=out.resolve().name,
            title=" against ".join(each.name for each in classes),
            provenance=provenance.record(settings.model_dump(mode="json"), origins),
        )
        interpret(sample, folder)
        experiment_report(folder)
    return Run(out)
