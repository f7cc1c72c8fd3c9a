"""A trained model as it is stored and used: frozen filters, and round two's last head."""

from dataclasses import dataclass, fields
from math import isclose
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy.special import expit

from c3nn.core.functional import moments
from c3nn.core.model import standardize
from c3nn.errors import InputError
from c3nn.files import read_json, write_bytes, write_json
from c3nn.learn.data import cut_pieces, measure_pieces
from c3nn.learn.results import columns
from c3nn.learn.settings import Architecture
from c3nn.maps.mapset import Maps, MapSet
from c3nn.maps.masks import PIXEL_TOLERANCE

MODEL_FORMAT = 1


@dataclass(frozen=True)
class Predictor:
    """logit = coefficients · (moments − mean) / scale + intercept; above 0 means `classes[1]`."""

    classes: list[Any]
    model: Architecture
    map_shape: list[int]  # K, H, W
    pixel_arcmin: float | None
    weights: np.ndarray  # (A, K, F, F)
    mean: np.ndarray  # (A N,), as are the next two
    scale: np.ndarray
    coefficients: np.ndarray
    intercept: float

    def moments(self, maps: Maps, name: str = "the maps") -> np.ndarray:
        """The moments of `maps` (D, K, H, W) as (D, A N), in the maps' units."""
        # Edges bias a moment by an amount that depends on the map's size.
        if list(maps.shape[1:]) != self.map_shape:
            raise InputError(
                f"{name}: the model was trained on maps of (channels, height, width) = "
                f"{tuple(self.map_shape)}, and these are {tuple(maps.shape[1:])}"
            )
        weights, model = torch.tensor(self.weights), self.model
        return (
            measure_pieces(
                lambda piece: moments(piece, weights, model.order, model.padding, mirrored=True),
                cut_pieces(maps, np.arange(maps.shape[0])),
                "measuring",
            )
            .flatten(1)
            .numpy()
        )

    def logits(self, moments: np.ndarray) -> np.ndarray:
        """The logit of each row of `moments`."""
        features = standardize(*map(torch.tensor, (moments, self.mean, self.scale))).numpy()
        return features @ self.coefficients + self.intercept

    def table(self, maps: MapSet) -> pd.DataFrame:
        """A row a map: its likelier class, that class's probability, and its moments."""
        trained, given = self.pixel_arcmin, maps.pixel_arcmin
        if trained and given and not isclose(trained, given, rel_tol=PIXEL_TOLERANCE):
            raise InputError(
                f"{maps.origin}: has pixels of {given:.4g}′, "
                f"and the model was trained on {trained:.4g}′"
            )
        moments = self.moments(maps.maps, maps.origin)
        logits = self.logits(moments)
        verdicts = {
            "map": range(len(logits)),
            "class": [self.classes[int(logit > 0)] for logit in logits],
            "probability": expit(abs(logits)),
            "logit": logits,
        }
        names = columns(self.model.filters, self.model.order)
        return pd.DataFrame(verdicts | dict(zip(names, moments.T, strict=True)))

    def save(self, folder: Path, **further: Any) -> None:
        """Write model.safetensors and model.json, the latter with any `further` entries."""
        content = vars(self) | {"model": self.model.model_dump()}
        arrays = {name: each for name, each in content.items() if isinstance(each, np.ndarray)}
        tensors = {name: np.ascontiguousarray(content.pop(name)) for name in arrays}
        write_bytes(folder / "model.safetensors", save(tensors))
        write_json(folder / "model.json", {"format": MODEL_FORMAT, **content, **further})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """What `save` wrote."""
        content = read_json(folder / "model.json", version=MODEL_FORMAT)
        try:
            content |= load_file(folder / "model.safetensors")
        except (OSError, SafetensorError) as error:
            raise InputError(f"{folder / 'model.safetensors'}: cannot be read ({error})") from error
        content["model"] = Architecture(**content["model"])
        return cls(**{field.name: content[field.name] for field in fields(cls)})
