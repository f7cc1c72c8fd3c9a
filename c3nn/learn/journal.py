"""An Optuna study on disk that several workers share and that survives being killed.

Only finished trials are written, each as one line. So a kill leaves no trial running for ever:
the one in hand is run again, under the same number and seed.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import optuna
from filelock import SoftFileLease
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial

STUDY = "c3nn-format-1"
_VERBOSITY = Lock()


def finished_trials(journal: Path) -> dict[int, FrozenTrial]:
    """The trials so far, in the order of their numbers."""
    with _study(journal) as study:
        return dict(sorted({trial.user_attrs["trial"]: trial for trial in study.trials}.items()))


def record_trial(journal: Path, trial: FrozenTrial) -> None:
    """Add a finished trial."""
    with _study(journal) as study:
        study.add_trial(trial)


def new_study(**options: Any) -> optuna.Study:
    """`optuna.create_study`, without its announcement. The user's verbosity is then put back."""
    with _VERBOSITY:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
        try:
            return optuna.create_study(**options)
        finally:
            optuna.logging.set_verbosity(verbosity)


@contextmanager
def _study(journal: Path) -> Iterator[optuna.Study]:
    journal.parent.mkdir(parents=True, exist_ok=True)
    # A lease needs no flock, which cluster disks may refuse, and lapses when its holder dies.
    with SoftFileLease(journal.with_suffix(".lock")) as lock:
        journal.touch()
        # A kill or a full disk can tear the last line, and the next would be glued to it.
        os.truncate(journal, journal.read_bytes().rfind(b"\n") + 1)
        backend = JournalFileBackend(str(journal.resolve()), lock)  # type: ignore[arg-type]
        storage = JournalStorage(backend)
        if not storage.get_all_studies():
            new_study(storage=storage, study_name=STUDY)
        yield optuna.load_study(storage=storage, study_name=STUDY)
