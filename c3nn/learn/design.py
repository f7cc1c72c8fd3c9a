"""A sample whose maps differ in continuous parameters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from c3nn.errors import InputError
from c3nn.learn.likelihood import Likelihood, Parameters
from c3nn.learn.posterior.prior import Prior
from c3nn.learn.sample import Sample
from c3nn.learn.settings import Settings
from c3nn.limits import fewest_groups
from c3nn.maps.mapset import MapSet
from c3nn.maps.parameters import ParameterTable


class Design(Sample):
    """One class of `maps`, whose targets are the `prior`'s coordinates of their `parameters`.

    Unless the maps are `grouped` already, those with equal parameters are taken to be of one
    simulation.
    """

    def __init__(
        self, maps: MapSet, parameters: ParameterTable, settings: Settings, grouped: bool = True
    ) -> None:
        if settings.trainer:
            raise InputError("parameters are inferred by the ladder alone; set trainer to None")
        self.parameters, self.prior = parameters, Prior.of_design(parameters.values)
        self._regrouped = not grouped and len(set(parameters.points())) < len(maps.groups)
        if self._regrouped:
            maps = replace(maps, groups=parameters.points())
        super().__init__([maps], settings)
        self.targets = self.prior.coordinates(parameters.values)

    def _likelihood(self, classes: Sequence[MapSet]) -> Likelihood:
        return Parameters(len(self.parameters.names))

    def _check_groups(self) -> None:
        count, wanted = len(np.unique(self.groups)), len(self.parameters.names)
        if count < (fewest := fewest_groups(wanted)):
            raise InputError(
                f"{self.classes[0].label}: has too few groups: {count}, and {fewest} independent "
                f"simulations are needed for {wanted} parameter{'s' * (wanted > 1)}"
                + ". Maps that share pixels were put in one group" * bool(self.related)
                + (
                    ". Maps with equal parameters were put in one group; if they are "
                    "independent, pass --groups 1"
                )
                * self._regrouped
            )
