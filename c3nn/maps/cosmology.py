"""The parameters of a universe."""

from typing import Self

from pydantic import Field, model_validator

from c3nn.schema import Strict

HUBBLE_DISTANCE = 2997.92458  # c/H0 in Mpc/h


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
