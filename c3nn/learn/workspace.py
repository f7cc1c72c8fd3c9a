"""Where unfinished learning is kept, under names by which it is resumed only when it is current."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from c3nn.learn.sample import Sample
from c3nn.learn.settings import Architecture, Hyperparameters, Settings
from c3nn.maps.masks import each_map
from c3nn.revisions import REVISIONS


@dataclass(frozen=True)
class Workspace:
    """A `folder` for the study and the checkpoints, and the `basis` folder from escnn, if any.

    Each file is named by the one key: a hash of `inputs`, its own settings and a revision.
    """

    folder: Path
    basis: Path | None = None
    inputs: tuple[object, ...] = ()

    def journal(self, settings: Settings) -> Path:
        """The study's. The number of trials is no part of its key, so that more continue it."""
        return self._file("study", "journal", "tune", settings.model, settings.search)

    def trial_end(self, model: Architecture, hyperparameters: Hyperparameters | None) -> Path:
        """Where a complete trial's training is saved."""
        return self._file("trial", "safetensors", "tune", model, hyperparameters)

    def cohort(self, trials: Sequence[tuple[Architecture, Hyperparameters]], thinning: int) -> Path:
        """Where trials that are trained together are saved after each epoch."""
        return self._file("checkpoint", "safetensors", "tune", thinning, *trials)

    def checkpoint(self, model: Architecture, hyperparameters: Hyperparameters | None) -> Path:
        """Where round one is saved after each epoch."""
        return self._file("checkpoint", "safetensors", "train", model, hyperparameters)

    def discard_checkpoints(self) -> None:
        """For when round one's results are safe, so that a forced rerun trains again."""
        for checkpoint in self.folder.glob("checkpoint-*"):
            checkpoint.unlink()

    def _file(self, kind: str, suffix: str, stage: str, *settings: object) -> Path:
        key = hashlib.sha256(repr((self.inputs, settings, REVISIONS[stage])).encode())
        return self.folder / f"{kind}-{key.hexdigest()[:20]}.{suffix}"


def open_workspace(
    folder: Path | str, sample: Sample, settings: Settings, basis: Path | str | None = None
) -> Workspace:
    """The workspace for these inputs. It reads every map, so that a corrected one is noticed."""
    maps = [[zlib.crc32(m.tobytes()) for m in each_map(c.maps, "Reading")] for c in sample.classes]
    rings = Path(basis) if basis else None
    bases = rings and [zlib.crc32(file.read_bytes()) for file in sorted(rings.glob("basis_*.npy"))]
    rows = sample.window.shape, sample.groups.tolist(), sample.splits.tolist()
    training = settings.epochs, settings.batch_size, settings.seed
    return Workspace(Path(folder), rings, (maps, bases, rows, training))
