"""A trained model as it is stored and used."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from c3nn.core.band_powers import Modes
from c3nn.core.functional import moments
from c3nn.errors import InputError
from c3nn.files import read_json, write_bytes, write_json
from c3nn.learn.answers import Answers
from c3nn.learn.csv_files import named_columns
from c3nn.learn.head import Head
from c3nn.learn.ladder.basis import Basis
from c3nn.learn.ladder.features import Features
from c3nn.learn.moment_names import columns
from c3nn.learn.posterior.emulator import Emulator
from c3nn.learn.posterior.prior import Prior
from c3nn.learn.posterior.sampling import Posterior
from c3nn.learn.settings import Architecture
from c3nn.learn.streaming import Measure, cut_pieces, measure_pieces
from c3nn.learn.typicality import Typicality
from c3nn.maps.conditioning import Conditioning, are_periodic
from c3nn.maps.mapset import Maps
from c3nn.maps.masks import through_window
from c3nn.maps.tiles import Tiles
from c3nn.maps.window import Window

MODEL_FORMAT = 2
SEAM_TILES = 64  # enough to see whether tiles join up across their edges


@dataclass(frozen=True)
class Predictor:
    """The output is `head` of the ladder's features, or of the moments under the paper's filters.

    `weights` (filters, channels, size, …) are those filters, or the ladder's leading ones. A
    model of format 1 has no `basis` and no `typicality`. One of parameters has a `posterior` in
    place of `classes`.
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
    posterior: Posterior | None = None

    @property
    def feature_names(self) -> list[str]:
        """The filters' moments, or what each order of the ladder adds to each output."""
        if self.kind == "filter":
            return columns(self.model.filters, self.model.order)
        steps = enumerate(self.head.intercept[:, None], start=1)
        return [name for order, each in steps for name in named_columns(f"order_{order}", each)]

    def answer(self, maps: Maps, name: str, pixel_size: float | None = None) -> Answers:
        """Measure `maps` (D, K, *sides), which errors call `name`, through the model's window."""
        self.window.check(name, maps.shape[1:], pixel_size)
        rows, seamed = np.arange(maps.shape[0]), False
        places = pd.DataFrame({"map": rows})
        if isinstance(maps, Tiles):
            places = pd.DataFrame(maps.corners, columns=["map", *"zyx"[-self.window.dimensions :]])
            places.insert(1, "tile", rows)
            # The step across a tile's edge would pass for power.
            seamed = self.conditioning.periodic and not are_periodic(maps[rows[:SEAM_TILES]])
        maps = self.conditioning.apply(through_window(maps, self.window, name))

        def measured(measure: Measure) -> np.ndarray:
            return measure_pieces(measure, cut_pieces(maps, rows), "measuring").flatten(1).numpy()

        p_values, off = np.full(len(rows), np.nan), [""] * len(rows)
        if self.typicality:
            p_values, off = self.typicality.judge(values := measured(self._features))
        if seamed:
            off = [each or "edges (the training maps were periodic)" for each in off]
        if self.kind == "ladder":
            steps = self.head(values)
            outputs, values = steps[:, -1], np.diff(steps, axis=1, prepend=0).reshape(len(rows), -1)
        else:
            weights, model = torch.tensor(self.weights), self.model
            values = measured(
                lambda x: moments(x, weights, model.order, model.padding, mirrored=True)
            )
            outputs = self.head(values)
        return Answers(
            outputs, pd.DataFrame(values, columns=self.feature_names), p_values, off, places
        )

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
        parts: dict[str, dict[str, np.ndarray]] = {}
        if self.basis and self.typicality:
            parts |= {"basis": self.basis.arrays(), "typicality": asdict(self.typicality)}
        if self.posterior:
            parts |= {
                "prior": asdict(self.posterior.prior),
                "emulator": asdict(self.posterior.emulator),
            }
        arrays |= {f"{part}.{name}": each for part in parts for name, each in parts[part].items()}
        content = {
            "format": MODEL_FORMAT,
            "kind": self.kind,
            "classes": self.classes,
            "parameter_names": self.posterior and self.posterior.names,
            "model": self.model.model_dump(),
            "map_shape": self.window.shape,
            **self.window.sizes(),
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
        window = Window(
            tuple(stored["map_shape"]), stored["pixel_arcmin"] or stored.get("cell_mpc")
        )
        basis, typicality, prior, emulator = (
            {key.removeprefix(part): stored[key] for key in stored if key.startswith(part)}
            for part in ("basis.", "typicality.", "prior.", "emulator.")
        )
        names = stored.get("parameter_names")
        return cls(
            classes=stored["classes"],
            model=Architecture(**stored["model"]),
            window=window if stored["masks"] is None else window.with_masks(stored["masks"]),
            conditioning=Conditioning(**stored["conditioning"]),
            weights=stored["weights"],
            head=Head(
                *(np.asarray(stored[key]) for key in ("mean", "scale", "coefficients", "intercept"))
            ),
            basis=Basis.from_arrays(basis) if basis else None,
            typicality=Typicality(**typicality) if typicality else None,
            kind=stored["kind"],
            posterior=Posterior(names, Prior(**prior), Emulator(**emulator)) if names else None,
        )
