"""A trained model as it is stored and used: frozen filters, their window, and the last head."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from c3nn.core.functional import moments
from c3nn.errors import InputError
from c3nn.files import read_json, write_bytes, write_json
from c3nn.learn.head import Head
from c3nn.learn.likelihood import TwoClasses, likelihood_of_classes
from c3nn.learn.moment_names import columns
from c3nn.learn.settings import Architecture
from c3nn.learn.streaming import cut_pieces, measure_pieces
from c3nn.maps.mapset import Maps, MapSet
from c3nn.maps.window import Window

MODEL_FORMAT = 1


@dataclass(frozen=True)
class Predictor:
    """The logit is `head` of the moments under `weights`, (filters, channels, size, size)."""

    classes: list[Any]
    model: Architecture
    window: Window
    weights: np.ndarray
    head: Head

    @property
    def likelihood(self) -> TwoClasses:
        return likelihood_of_classes(len(self.classes))

    def moments(self, maps: Maps, name: str, pixel_arcmin: float | None = None) -> np.ndarray:
        """The moments of `maps` (D, K, H, W) as (D, A N), in the maps' units."""
        self.window.check(name, maps.shape[1:], pixel_arcmin)
        weights, model = torch.tensor(self.weights), self.model
        measured = measure_pieces(
            lambda piece: moments(piece, weights, model.order, model.padding, mirrored=True),
            cut_pieces(maps, np.arange(maps.shape[0])),
            "measuring",
        )
        return measured.flatten(1).numpy()

    def table(self, maps: MapSet) -> pd.DataFrame:
        """A row a map: its likelier class, that class's probability, and its moments."""
        moments = self.moments(maps.maps, maps.label, maps.pixel_arcmin)
        logits = self.head(moments)
        verdicts = {
            "map": range(len(logits)),
            "class": [self.classes[label] for label in self.likelihood.predictions(logits)],
            "probability": self.likelihood.probabilities(logits).max(axis=1),
            "logit": logits,
        }
        names = columns(self.model.filters, self.model.order)
        return pd.DataFrame(verdicts | dict(zip(names, moments.T, strict=True)))

    def save(self, folder: Path, **further: Any) -> None:
        """Write model.safetensors and model.json, the latter with any `further` entries."""
        if any((folder / f"model.{kind}").exists() for kind in ("json", "safetensors")):
            try:
                self.load(folder)
            except (InputError, KeyError) as error:
                raise InputError(
                    f"{folder}: holds a model.json or model.safetensors that c3nn did not write; "
                    "move it away, or choose another folder"
                ) from error
        masks = np.frombuffer(self.window.compressed_masks(), np.uint8)
        arrays = vars(self.head) | {"weights": self.weights, "masks": masks}
        content = {
            "format": MODEL_FORMAT,
            "classes": self.classes,
            "model": self.model.model_dump(),
            "map_shape": self.window.shape,
            "pixel_arcmin": self.window.pixel_arcmin,
            "intercept": arrays.pop("intercept"),
        }
        tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        write_bytes(folder / "model.safetensors", save(tensors))
        write_json(folder / "model.json", content | further)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """What `save` wrote."""
        stored = read_json(folder / "model.json", version=MODEL_FORMAT)
        try:
            stored |= load_file(folder / "model.safetensors")
        except (OSError, SafetensorError) as error:
            raise InputError(f"{folder / 'model.safetensors'}: cannot be read ({error})") from error
        window = Window(tuple(stored["map_shape"]), stored["pixel_arcmin"])
        if "masks" in stored:
            window = window.with_masks(stored["masks"].tobytes())
        head = Head(stored["mean"], stored["scale"], stored["coefficients"], stored["intercept"])
        model = Architecture(**stored["model"])
        return cls(stored["classes"], model, window, stored["weights"], head)
