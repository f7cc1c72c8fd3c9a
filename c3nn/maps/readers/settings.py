"""The sources that are read from a user's files. Importing this loads nothing heavy."""

import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from c3nn.errors import InputError
from c3nn.maps.readers.paths import find, natural
from c3nn.schema import Strict


def _power_of_two(nside: int) -> int:
    if nside & (nside - 1):
        raise ValueError(f"must be a power of 2, not {nside}")
    return nside


def params_file(shells: Path) -> Path:
    """A run's params.yml. CosmoGrid's code keeps it in the run's folder, its website one above."""
    for folder in shells.parents[:2]:
        if (folder / "params.yml").is_file():
            return folder / "params.yml"
    raise InputError(f"{shells.parent}: has no params.yml, which gives the run's cosmology")


class _UserFiles(Strict):
    """`path` is a file, a folder or a glob, and `key` picks an array where a file has several.

    `groups` is a text file with a label for each map, or N for consecutive runs of N maps.
    `mask` is a map that is 0 where pixels are excluded. `channels` consecutive planes make a map.
    """

    path: Path
    key: str | None = Field(None, coerce_numbers_to_str=True)
    groups: PositiveInt | Path | None = None
    mask: Path | None = None
    channels: PositiveInt | None = None

    def map_files(self) -> list[Path]:
        """The files at `path`, less a mask or groups file that lies among them."""
        found, extras = find(self.path), {file.resolve() for file in self._extras()}
        return [file for file in found if file.resolve() not in extras] or found

    def files(self) -> list[Path]:
        """Every file that the maps depend on."""
        return [*self.map_files(), *self._extras()]

    def _extras(self) -> list[Path]:
        return [file.expanduser() for file in (self.groups, self.mask) if isinstance(file, Path)]


class _Skies(Strict):
    """`skies` keeps only the first so many, and `nside` degrades finer skies as they are read."""

    skies: PositiveInt | None = None
    nside: Annotated[PositiveInt, AfterValidator(_power_of_two)] | None = None


class FlatFiles(_UserFiles):
    """Flat maps in .npy, .npz, HDF5 or FITS files."""

    kind: Literal["flat_files"] = "flat_files"
    pixel_arcmin: PositiveFloat | None = None


class HealpixFiles(_UserFiles, _Skies):
    """HEALPix skies. `ordering` is for files whose header does not give it."""

    kind: Literal["healpix"] = "healpix"
    ordering: Literal["ring", "nested"] | None = None


class _CosmoGrid(_Skies):
    """One cosmology of CosmoGridV1: `root/folder` has a numbered subfolder for each sky."""

    prefix: ClassVar[str]
    root: Path | None = None
    folder: Path
    file: str

    def sky_files(self) -> dict[int, Path]:
        """Each sky's file, by its run or permutation number."""
        folder = (self.root or Path()).expanduser() / self.folder.expanduser()
        found = {
            int(number[1]): subfolder / self.file
            for subfolder in sorted(folder.glob(f"{self.prefix}_*"), key=natural)
            if (number := re.fullmatch(rf"{self.prefix}_(\d+)", subfolder.name))
            and (subfolder / self.file).is_file()
        }
        if not found:
            hint = "" if self.root else "; is cosmogrid_root set?"
            raise InputError(f"{folder}: holds no {self.prefix}_*/{self.file}{hint}")
        if self.skies and len(found) < self.skies:
            raise InputError(f"{folder}: {self.skies} skies are asked for, and it has {len(found)}")
        return dict(list(found.items())[: self.skies])

    def files(self) -> list[Path]:
        """Every file that the maps depend on."""
        return list(self.sky_files().values())


class CosmoGridShells(_CosmoGrid):
    """Particle shells, which are projected with the redshift distributions of `survey`."""

    prefix: ClassVar[str] = "run"
    kind: Literal["cosmogrid"] = "cosmogrid"
    file: str = "compressed_shells.npz"
    survey: str = "des_y3"

    def files(self) -> list[Path]:
        """Every file that the maps depend on."""
        return [f for shells in super().files() for f in (shells, params_file(shells))]


class CosmoGridProjected(_CosmoGrid):
    """Convergence maps as CosmoGrid projected them. `sample` picks among several surveys."""

    prefix: ClassVar[str] = "perm"
    kind: Literal["cosmogrid_projected"] = "cosmogrid_projected"
    file: str = "projected_probes_maps_nobaryons512.h5"
    sample: str | None = None


SkyFiles = HealpixFiles | CosmoGridShells | CosmoGridProjected
