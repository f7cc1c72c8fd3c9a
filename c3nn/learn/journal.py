"""An Optuna study on disk that several workers share and that survives being killed.

Only finished trials are written, each as one line. So a kill leaves no trial running for ever:
the one in hand is run again, under the same number and seed.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial

STUDY = "c3nn-format-1"


def finished_trials(journal: Path) -> dict[int, FrozenTrial]:
    """The trials so far, in the order of their numbers."""
    with _study(journal) as study:
        return dict(sorted({trial.user_attrs["trial"]: trial for trial in study.trials}.items()))


def record_trial(journal: Path, trial: FrozenTrial) -> None:
    """Add a finished trial."""
    with _study(journal) as study:
        study.add_trial(trial)


def trial_end(journal: Path, *choices: object) -> Path:
    """Where the training of the complete trial that made these `choices` is saved."""
    mark = hashlib.sha256(repr(choices).encode()).hexdigest()[:16]
    return journal.with_name(f"{journal.stem}-{mark}.safetensors")


@contextmanager
def _study(journal: Path) -> Iterator[optuna.Study]:
    journal.parent.mkdir(parents=True, exist_ok=True)
    # Unlike Optuna's own lock, this one is released when its holder is killed.
    with FileLock(journal.with_suffix(".lock")) as lock:
        journal.touch()
        # A kill or a full disk can tear the last line, and the next would be glued to it.
        os.truncate(journal, journal.read_bytes().rfind(b"\n") + 1)
        backend = JournalFileBackend(str(journal.resolve()), lock)  # type: ignore[arg-type]
        storage = JournalStorage(backend)
        if not storage.get_all_studies():
            optuna.create_study(storage=storage, study_name=STUDY)
        yield optuna.load_study(storage=storage, study_name=STUDY)
