"""A trained model as it is stored and used."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from c3nn.core.band_powers import Modes
from c3nn.core.functional import moments
from c3nn.errors import InputError
from c3nn.files import read_json, write_bytes, write_json
from c3nn.learn.head import Head
from c3nn.learn.ladder.basis import Basis
from c3nn.learn.ladder.features import Features
from c3nn.learn.likelihood import TwoClasses, likelihood_of_classes
from c3nn.learn.moment_names import columns
from c3nn.learn.settings import Architecture
from c3nn.learn.streaming import Measure, cut_pieces, measure_pieces
from c3nn.learn.typicality import Typicality
from c3nn.maps.conditioning import Conditioning
from c3nn.maps.mapset import Maps
from c3nn.maps.masks import through_window
from c3nn.maps.window import Window

MODEL_FORMAT = 2


class Answers(NamedTuple):
    """What a model makes of D maps."""

    outputs: np.ndarray  # (D,) logits
    features: np.ndarray  # (D, len(feature_names))
    p_values: np.ndarray  # (D,)
    off: list[str]  # what sets a map apart from all training maps, or ""

    @property
    def unlike(self) -> np.ndarray:
        return np.array(self.off, dtype=bool)

    def complaint(self) -> str:
        """Which maps are unlike the training maps, and in what."""
        (maps,) = np.nonzero(self.unlike)
        some = "; ".join(f"map {index} in its {self.off[index]}" for index in maps[:3])
        return (
            f"{len(maps)} of {len(self.off)} maps are unlike all that the model was trained on: "
            f"{some}{'; and others' * (len(maps) > 3)}"
        )


@dataclass(frozen=True)
class Predictor:
    """The output is `head` of the ladder's features, or of the moments under the paper's filters.

    `weights` (filters, channels, size, size) are those filters, or the ladder's leading ones. A
    model of format 1 has no `basis` and no `typicality`.
    """

    classes: list[Any]
    model: Architecture
    window: Window
    conditioning: Conditioning
    weights: np.ndarray
    head: Head
    basis: Basis | None
    typicality: Typicality | None
    kind: Literal["ladder", "filter"] = "ladder"

    @property
    def likelihood(self) -> TwoClasses:
        return likelihood_of_classes(len(self.classes))

    @property
    def feature_names(self) -> list[str]:
        """The filters' moments, or what each order of the ladder adds to the output."""
        if self.kind == "filter":
            return columns(self.model.filters, self.model.order)
        return [f"order_{order + 1}" for order in range(self.model.order)]

    def answer(self, maps: Maps, name: str, pixel_arcmin: float | None = None) -> Answers:
        """Measure `maps` (D, K, H, W), which errors call `name`, through the model's window."""
        self.window.check(name, maps.shape[1:], pixel_arcmin)
        maps = self.conditioning.apply(through_window(maps, self.window, name))

        def measured(measure: Measure) -> np.ndarray:
            pieces = cut_pieces(maps, np.arange(maps.shape[0]))
            return measure_pieces(measure, pieces, "measuring").flatten(1).numpy()

        p_values, off = np.full(maps.shape[0], np.nan), [""] * maps.shape[0]
        if self.typicality:
            p_values, off = self.typicality.judge(values := measured(self._features))
        if self.kind == "ladder":
            steps = self.head(values)
            return Answers(steps[:, -1], np.diff(steps, axis=1, prepend=0), p_values, off)
        weights, model = torch.tensor(self.weights), self.model
        values = measured(lambda x: moments(x, weights, model.order, model.padding, mirrored=True))
        return Answers(self.head(values), values, p_values, off)

    def table(self, answers: Answers, extrapolate: bool) -> pd.DataFrame:
        """A row a map. Only `extrapolate` gives a class to one that is unlike the training maps."""
        logits = answers.outputs
        verdicts = {
            "class": np.array(self.classes, object)[self.likelihood.predictions(logits)],
            "probability": self.likelihood.probabilities(logits).max(axis=1),
            "logit": logits,
        }
        table = pd.DataFrame({"map": range(len(logits)), **verdicts, "p_value": answers.p_values})
        table[self.feature_names] = answers.features
        if not extrapolate:
            parts = self.feature_names * (self.kind == "ladder")
            table.loc[answers.unlike, [*verdicts, *parts]] = np.nan
        return table.assign(unlike=answers.off)

    @cached_property
    def _features(self) -> Features:
        assert self.basis
        modes = Modes(self.window.shape[1:], self.conditioning.periodic)
        return Features(self.basis, modes)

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
        if self.basis and self.typicality:
            arrays |= {f"basis.{name}": each for name, each in self.basis.arrays().items()}
            arrays |= {f"typicality.{name}": each for name, each in vars(self.typicality).items()}
        content = {
            "format": MODEL_FORMAT,
            "kind": self.kind,
            "classes": self.classes,
            "model": self.model.model_dump(),
            "map_shape": self.window.shape,
            "pixel_arcmin": self.window.pixel_arcmin,
            "conditioning": asdict(self.conditioning),
            "intercept": np.asarray(arrays.pop("intercept")).tolist(),
        }
        tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        write_bytes(folder / "model.safetensors", save(tensors))
        write_json(folder / "model.json", content | further)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """What `save` wrote, in this release or an earlier one."""
        stored: dict[str, Any] = {
            "kind": "filter",
            "conditioning": {},
            "masks": None,
        }  # of format 1
        stored |= read_json(folder / "model.json", version=MODEL_FORMAT)
        try:
            stored |= load_file(folder / "model.safetensors")
        except (OSError, SafetensorError) as error:
            raise InputError(f"{folder / 'model.safetensors'}: cannot be read ({error})") from error
        window = Window(tuple(stored["map_shape"]), stored["pixel_arcmin"])
        basis, typicality = (
            {key.removeprefix(part): stored[key] for key in stored if key.startswith(part)}
            for part in ("basis.", "typicality.")
        )
        return cls(
            classes=stored["classes"],
            model=Architecture(**stored["model"]),
            window=window if stored["masks"] is None else window.with_masks(stored["masks"]),
            conditioning=Conditioning(**stored["conditioning"]),
            weights=stored["weights"],
            head=Head(*(stored[key] for key in ("mean", "scale", "coefficients", "intercept"))),
            basis=Basis.from_arrays(basis) if basis else None,
            typicality=Typicality(**typicality) if typicality else None,
            kind=stored["kind"],
        )
