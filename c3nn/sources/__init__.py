"""Where maps come from. A kind of source is a module here, and the line below that imports it."""

from typing import Annotated, Any, Union

from pydantic import Field, GetPydanticSchema

from c3nn.sources.box_files import BoxFiles as BoxFiles
from c3nn.sources.cosmogrid_projected import CosmoGridProjected as CosmoGridProjected
from c3nn.sources.cosmogrid_shells import CosmoGridShells as CosmoGridShells
from c3nn.sources.flat_files import FlatFiles as FlatFiles
from c3nn.sources.flat_gaussian import FlatGaussian as FlatGaussian
from c3nn.sources.healpix_files import HealpixFiles as HealpixFiles
from c3nn.sources.lightcone import Lightcone as Lightcone
from c3nn.sources.lightcone_design import LightconeDesign as LightconeDesign
from c3nn.sources.nbody import NBody as NBody
from c3nn.sources.nbody_boxes import NBodyBoxes as NBodyBoxes
from c3nn.sources.random_sky import RandomSky as RandomSky
from c3nn.sources.source import KINDS, Source

_BY_KIND: Any = Annotated[Union[*KINDS.values()], Field(discriminator="kind")]
AnySource = Annotated[Source, GetPydanticSchema(lambda _, make: make.generate_schema(_BY_KIND))]
