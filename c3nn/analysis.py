"""The whole analysis of two classes of maps, from tuning to the report."""

import shutil
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from c3nn import provenance
from c3nn.errors import InputError
from c3nn.files import UNFINISHED, refuse_occupied
from c3nn.interpret.interpretation import interpret
from c3nn.learn.fit import fit
from c3nn.learn.results import Run
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.learn.workspace import open_workspace
from c3nn.maps.mapset import MapSet
from c3nn.report.writing import experiment_report


def analyse(
    first: MapSet, second: MapSet, out: Path | str, settings: Settings, *, overwrite: bool = False
) -> Run:
    """Run every stage and leave the results in `out`.

    They appear only once all are ready. Until then the work is kept in a hidden folder there,
    from which the same call resumes.
    """
    out = Path(out)
    refuse_occupied(out, overwrite)
    if first.name == second.name:
        first, second = (
            replace(c, name=f"{c.name} ({n})") for n, c in enumerate((first, second), 1)
        )
    sample = Sample((first, second), settings)  # bad maps are refused before anything is written

    state = out / UNFINISHED
    state.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(state / "lock", timeout=0):
            _run_stages(sample, settings, state, out.resolve().name)
            _publish(state / "results", out)
    except Timeout as error:
        raise InputError(f"{out}: another c3nn fit is writing there") from error
    shutil.rmtree(state)
    return Run(out)


def _run_stages(sample: Sample, settings: Settings, state: Path, name: str) -> None:
    folder, classes = state / "results", sample.classes
    shutil.rmtree(folder, ignore_errors=True)
    fitted = fit(sample, settings, open_workspace(state, sample, settings))
    origins = " and ".join(c.label for c in classes)
    record = provenance.record(settings.model_dump(mode="json"), origins)
    fitted.round_one.save(folder)
    fitted.save(
        folder, name=name, title=" against ".join(c.name for c in classes), provenance=record
    )
    interpret(sample, folder)
    experiment_report(folder)


def _publish(results: Path, out: Path) -> None:
    """Move the results into place. summary.json, which marks a whole set, goes last."""
    (out / "summary.json").unlink(missing_ok=True)
    for path in sorted(results.iterdir(), key=lambda path: path.name == "summary.json"):
        if path.is_dir():
            shutil.rmtree(out / path.name, ignore_errors=True)
        path.replace(out / path.name)
