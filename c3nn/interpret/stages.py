"""The interpretation of a finished experiment, from files to files."""

from pathlib import Path

from c3nn.maps.mapset import MapSet


def interpret(classes: tuple[MapSet, MapSet], folder: Path) -> None:
    """Write theory.csv, configurations.csv, interpretation.json and examples.npy into `folder`."""
    raise NotImplementedError
