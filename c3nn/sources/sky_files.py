"""What the sources that read skies from files share."""

import re
from abc import abstractmethod
from math import ceil
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt, field_validator

from c3nn.errors import InputError
from c3nn.maps.patches import PATCHES_PER_SKY, Patches
from c3nn.maps.readers.paths import natural
from c3nn.maps.unobserved import Skies
from c3nn.sources.source import USUAL_BINS, Ingredients, Prepared, Resources, Source


class SkyFiles(Source):
    """`skies` keeps only the first so many, and `nside` degrades finer skies as they are read."""

    files_per_shard: ClassVar[int] = 5
    skies: PositiveInt | None = None
    nside: PositiveInt | None = None

    @field_validator("nside")
    @classmethod
    def _is_a_power_of_two(cls, nside: int | None) -> int | None:
        if nside and nside.bit_count() > 1:
            raise ValueError(f"must be a power of 2, not {nside}")
        return nside

    @abstractmethod
    def file_count(self) -> int:
        """How many files of skies there are to read."""

    @abstractmethod
    def open_all(self, ingredients: Ingredients) -> Skies:
        """Every sky, numbered from 0. Only headers are read."""

    def size(self, patches: Patches) -> tuple[float, int]:
        return (self.skies or self.file_count()) * PATCHES_PER_SKY, USUAL_BINS * patches.side**2

    def shard_count(self) -> int:
        return ceil(self.file_count() / self.files_per_shard)

    def resources(self) -> Resources:
        return Resources.for_skies(self.files_per_shard, self.nside or 2048)

    def open(self, ingredients: Ingredients, prepared: Prepared, shard: int) -> Skies:
        skies = self.open_all(ingredients)
        numbers = np.array_split(list(skies.groups), self.shard_count())[shard].tolist()
        return skies._replace(groups={number: skies.groups[number] for number in numbers})


class CosmoGridFolder(SkyFiles):
    """One cosmology of CosmoGridV1: `root/folder` has a numbered subfolder for each sky."""

    top_level_keys: ClassVar = {"root": "cosmogrid_root"}
    prefixes: ClassVar[tuple[str, ...]]
    root: Path | None = None
    folder: Path
    file: str

    def sky_files(self) -> dict[int, Path]:
        """Each sky's file, by its run or permutation number."""
        folder = (self.root or Path()).expanduser() / self.folder.expanduser()
        for prefix in self.prefixes:
            if found := {
                int(number[1]): subfolder / self.file
                for subfolder in sorted(folder.glob(f"{prefix}_*"), key=natural)
                if (number := re.fullmatch(rf"{prefix}_(\d+)", subfolder.name))
                and (subfolder / self.file).is_file()
            }:
                break
        else:
            hint = "" if self.root else "; is cosmogrid_root set?"
            wanted = " or ".join(f"{prefix}_*/{self.file}" for prefix in self.prefixes)
            raise InputError(f"{folder}: holds no {wanted}{hint}")
        if self.skies and len(found) < self.skies:
            raise InputError(f"{folder}: {self.skies} skies are asked for, and it has {len(found)}")
        return dict(list(found.items())[: self.skies])

    def files(self) -> list[Path]:
        return list(self.sky_files().values())

    def file_count(self) -> int:
        return len(self.sky_files())
