"""The whole analysis of two classes of maps, from tuning to the report."""

import shutil
import zlib
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from c3nn import provenance
from c3nn.errors import InputError
from c3nn.files import UNFINISHED, refuse_occupied
from c3nn.interpret.interpretation import interpret
from c3nn.learn import stages
from c3nn.learn.data import Data
from c3nn.learn.results import Run
from c3nn.learn.settings import Settings
from c3nn.maps.mapset import MapSet
from c3nn.maps.masks import each_map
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
    Data((first, second), settings)  # refuses what cannot be learned, before anything is written

    state = out / UNFINISHED
    state.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(state / "lock", timeout=0):
            _run_stages((first, second), settings, state, out.resolve().name)
            _publish(state / "results", out)
    except Timeout as error:
        raise InputError(f"{out}: another c3nn fit is writing there") from error
    shutil.rmtree(state)
    return Run(out)


def _run_stages(classes: stages.Classes, settings: Settings, state: Path, name: str) -> None:
    folder = state / "results"
    shutil.rmtree(folder, ignore_errors=True)
    # An interrupted run must not be resumed on maps that have since been corrected.
    code = repr([[zlib.crc32(m.tobytes()) for m in each_map(c.maps, "Reading")] for c in classes])
    if settings.tuned:
        stages.tune(classes, settings, state, code=code)
    stages.choose(classes, settings, state, folder, code=code)
    stages.train(classes, settings, state, folder, code=code, tuning_code=code)
    record = provenance.record(
        settings.model_dump(mode="json"), " and ".join(c.origin or c.name for c in classes)
    )
    title = " against ".join(c.name for c in classes)
    stages.regularize(classes, settings, folder, name=name, title=title, provenance=record)
    interpret(classes, folder)
    experiment_report(folder)


def _publish(results: Path, out: Path) -> None:
    """Move the results into place. summary.json, which marks a whole set, goes last."""
    (out / "summary.json").unlink(missing_ok=True)
    for path in sorted(results.iterdir(), key=lambda path: path.name == "summary.json"):
        if path.is_dir():
            shutil.rmtree(out / path.name, ignore_errors=True)
        path.replace(out / path.name)
