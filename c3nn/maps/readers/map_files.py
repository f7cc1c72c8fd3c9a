"""Where a user's maps are, and how their files divide into maps."""

from pathlib import Path

from pydantic import Field, PositiveInt

from c3nn.maps.readers.arrays import Stored
from c3nn.maps.readers.paths import find
from c3nn.maps.readers.planes import open_arrays
from c3nn.schema import Strict


class MapFiles(Strict):
    """`path` is a file, a folder or a glob, and `key` picks an array where a file has several.

    `groups` is a text file with a label for each map, or N for consecutive runs of N maps.
    `mask` is a map that is 0 where pixels are excluded, and `mask_key` picks it where its file has
    several. `channels` consecutive planes make a map.
    """

    path: Path
    key: str | None = Field(None, coerce_numbers_to_str=True)
    groups: PositiveInt | Path | None = None
    mask: Path | None = None
    mask_key: str | None = Field(None, coerce_numbers_to_str=True)
    channels: PositiveInt | None = None

    def map_files(self) -> list[Path]:
        """The files at `path`, less a mask or groups file that lies among them."""
        found, extras = find(self.path), {file.resolve() for file in self._extras()}
        return [file for file in found if file.resolve() not in extras] or found

    def arrays(self) -> list[Stored]:
        """The array of maps in each file, of which only the headers are read."""
        return open_arrays(self.map_files(), self.key)

    def files(self) -> list[Path]:
        """Every file that the maps depend on."""
        return [*self.map_files(), *self._extras()]

    def _extras(self) -> list[Path]:
        return [file.expanduser() for file in (self.groups, self.mask) if isinstance(file, Path)]
