"""Everything that decides which maps are made. Imports nothing heavy."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from c3nn.errors import InputError
from c3nn.maps.readers.settings import CosmoGridProjected, CosmoGridShells, FlatFiles, HealpixFiles
from c3nn.schema import Strict

PATCHES_PER_SKY = 58


class Cosmology(Strict):
    """A flat universe with w(a) = w0 + wa·(1 − a). The defaults are CosmoGridV1's fiducial one.

    `omega_m` includes baryons and neutrinos; `neutrino_mass` is the sum of three equal ones, in eV.
    """

    omega_m: float = Field(default=0.26, ge=0.05, le=1)
    omega_b: float = Field(default=0.0493, ge=0.005, le=0.2)
    h: float = Field(default=0.6736, ge=0.4, le=1.2)
    sigma8: float = Field(default=0.84, ge=0.2, le=1.6)
    ns: float = Field(default=0.9649, ge=0.5, le=1.5)
    w0: float = Field(default=-1.0, ge=-3, le=-0.3)
    wa: float = Field(default=0.0, ge=-3, le=3)
    neutrino_mass: float = Field(default=0.06, ge=0, le=2)

    @property
    def omega_cdm(self) -> float:
        return self.omega_m - self.omega_b - self.neutrino_mass / 93.14 / self.h**2

    @model_validator(mode="after")
    def _is_physical(self) -> Self:
        if self.omega_cdm <= 0:
            raise ValueError("omega_m must exceed omega_b plus the neutrinos' share")
        if self.w0 + self.wa >= 0:
            raise ValueError("w0 + wa must be negative, or dark energy rules the early universe")
        return self


class RedshiftTables(Strict):
    """A user's n(z): text files of z and one or more bins, or a 2pt FITS file's `extension`."""

    files: tuple[Path, ...] = Field(min_length=1)
    extension: str | None = None


Redshifts = Literal["des_y3"] | RedshiftTables


class Survey(Strict):
    """Source galaxies: n(z), ellipticity dispersion, and number per arcmin² (one, or one a bin)."""

    redshifts: Redshifts = "des_y3"
    ellipticity: PositiveFloat = 0.255
    density: PositiveFloat | tuple[PositiveFloat, ...] = (1.476, 1.479, 1.484, 1.461)


class _Simulated(Strict):
    """Sources of one `realisation` share their initial conditions, draw by draw."""

    realisation: NonNegativeInt = 0


class FlatGaussian(_Simulated):
    """Flat Gaussian fields with ξ(r) = variance·exp(−(π/4)(r/length)²), r in pixels."""

    kind: Literal["flat_gaussian"] = "flat_gaussian"
    length: float = Field(gt=0, le=500)
    variance: PositiveFloat = 1.0
    side: int = Field(default=120, ge=4, le=2048)
    maps: PositiveInt = 1000
    maps_per_shard: PositiveInt = 10_000


class _SimulatedSky(_Simulated):
    """Full skies with multipoles up to `lmax`: by default 3·nside, and 2·nside from nside 1024."""

    skies: PositiveInt = 20
    skies_per_shard: PositiveInt = 5
    nside: Literal[16, 32, 64, 128, 256, 512, 1024, 2048, 4096] = 512
    lmax: int | None = Field(default=None, ge=16)

    @property
    def band_limit(self) -> int:
        # A 10′ beam leaves nothing to speak of beyond ℓ = 2048, and cost grows as ℓ³.
        return self.lmax or self.nside * (3 if self.nside < 1024 else 2)

    @model_validator(mode="after")
    def _pixels_hold_the_band(self) -> Self:
        if self.band_limit > 3 * self.nside:
            raise ValueError(f"lmax must be at most 3 × nside = {3 * self.nside}")
        return self


class SpectrumTable(Strict):
    """A user's table of ell and C_ell. `column` picks one of several spectra."""

    file: Path
    column: int | str | None = None


class RandomSky(_SimulatedSky):
    """One channel: a lognormal sky, or the Gaussian one with the same two-point function.

    The spectrum is a user's, or that of sources at `redshift` in a `cosmology`. `shift` is by
    default the fit of Hilbert et al. (2011) at that redshift.
    """

    kind: Literal["random_sky"] = "random_sky"
    distribution: Literal["gaussian", "lognormal"]
    cosmology: str | None = None
    spectrum: SpectrumTable | None = None
    redshift: float = Field(default=1.0334, ge=0.05, le=5)
    shift: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_one_spectrum(self) -> Self:
        if (self.cosmology is None) == (self.spectrum is None):
            raise ValueError("give either cosmology or spectrum")
        return self


class Lightcone(_SimulatedSky):
    """Lognormal matter shells in a `cosmology`, projected for each redshift bin of a `survey`."""

    kind: Literal["lightcone"] = "lightcone"
    cosmology: str
    survey: str = "des_y3"


Source = Annotated[
    FlatGaussian
    | RandomSky
    | Lightcone
    | FlatFiles
    | HealpixFiles
    | CosmoGridShells
    | CosmoGridProjected,
    Field(discriminator="kind"),
]


class Patches(Strict):
    """The squares cut from a sky. One with less than `min_seen` of it unmasked is dropped."""

    side: int = Field(default=200, ge=4, le=2048)
    pixel_arcmin: PositiveFloat = 6.0
    min_seen: float = Field(default=0.5, gt=0, le=1)

    @model_validator(mode="after")
    def _do_not_overlap(self) -> Self:
        if self.side * self.pixel_arcmin > 1200:
            raise ValueError("side × pixel_arcmin must be at most 1200, or the patches overlap")
        return self


class Dataset(Strict):
    """A source, with a survey's shape `noise` and then a Gaussian beam of FWHM `smoothing`′."""

    source: str
    noise: str | None = None
    smoothing: float = Field(default=0.0, ge=0, le=1200)
    patches: Patches = Patches()


class Recipe(Strict):
    """All that a source's skies or flat maps depend on, with names looked up."""

    source: Source
    cosmology: Cosmology | None = None
    redshifts: Redshifts | None = None
    seed: NonNegativeInt = 0


class Noise(Strict):
    """Shape noise, of variance ellipticity² / (density × pixel area)."""

    ellipticity: PositiveFloat
    density: PositiveFloat | tuple[PositiveFloat, ...]

    def densities(self, channels: int, name: str) -> tuple[float, ...]:
        """One density for each channel of the maps called `name`."""
        each = self.density if isinstance(self.density, tuple) else (self.density,) * channels
        if len(each) != channels:
            raise InputError(f"{name}: {len(each)} densities do not fit {channels} channel(s)")
        return each


class Observation(Strict):
    """All that a dataset adds to its source. Datasets of different `name` get independent noise."""

    name: str
    noise: Noise | None = None
    smoothing: float = Field(default=0.0, ge=0)
    patches: Patches = Patches()


class Catalog(Strict):
    """The part of a config that describes maps. Its entries refer to each other by name."""

    seed: NonNegativeInt = 0
    cosmologies: dict[str, Cosmology] = Field(default_factory=dict)
    surveys: dict[str, Survey] = Field(default_factory=lambda: {"des_y3": Survey()})
    sources: dict[str, Source] = Field(default_factory=dict)
    datasets: dict[str, Dataset] = Field(default_factory=dict)

    def recipe(self, source: str) -> Recipe:
        chosen = self.sources[source]
        cosmology, survey = getattr(chosen, "cosmology", None), getattr(chosen, "survey", None)
        return Recipe(
            source=chosen,
            cosmology=None if cosmology is None else self.cosmologies[cosmology],
            redshifts=None if survey is None else self.surveys[survey].redshifts,
            seed=self.seed,
        )

    def observation(self, dataset: str) -> Observation:
        chosen, noise = self.datasets[dataset], None
        if chosen.noise is not None:
            survey = self.surveys[chosen.noise]
            noise = Noise(ellipticity=survey.ellipticity, density=survey.density)
        return Observation(
            name=dataset, noise=noise, smoothing=chosen.smoothing, patches=chosen.patches
        )

    @model_validator(mode="after")
    def _map_names_are_defined(self) -> Self:
        for section, key, target in (
            ("sources", "cosmology", "cosmologies"),
            ("sources", "survey", "surveys"),
            ("datasets", "source", "sources"),
            ("datasets", "noise", "surveys"),
        ):
            known = getattr(self, target)
            for name, entry in getattr(self, section).items():
                value = getattr(entry, key, None)
                if value is not None and value not in known:
                    raise ValueError(
                        f"{section}.{name}.{key}: {value!r} is not among the {target} "
                        f"({', '.join(known) or 'there are none'})"
                    )
        return self

    @model_validator(mode="after")
    def _sources_can_be_observed(self) -> Self:
        for name, dataset in self.datasets.items():
            recipe, noise = self.recipe(dataset.source), self.observation(name).noise
            if (noise or dataset.smoothing) and isinstance(recipe.source, FlatGaussian):
                raise ValueError(
                    f"datasets.{name}: flat_gaussian fields have no angular size, so they take "
                    "neither noise nor smoothing"
                )
            if noise and isinstance(recipe.source, RandomSky):
                noise.densities(1, f"datasets.{name}.noise")
            if noise and recipe.redshifts == "des_y3":
                noise.densities(4, f"datasets.{name}.noise")
        return self
