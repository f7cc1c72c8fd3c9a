"""A copy of a scale's results that is small enough to commit."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from c3nn.errors import InputError
from c3nn.files import whole

LIMIT_BYTES = 5_000_000


def write(results: Path, kept: Iterable[Path], out: Path) -> None:
    """Copy the `kept` files and folders, at their paths within `results`, to `out`.

    Pictures are reduced to a palette, which plots bear well.
    """
    files = [file for path in kept for file in (path.glob("[!.]*") if path.is_dir() else [path])]
    size = 0
    for file in files:
        with whole(out / file.relative_to(results)) as partial:
            if file.suffix == ".png":
                with Image.open(file) as picture:
                    reduced = picture.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
                reduced.save(partial, optimize=True)
            else:
                shutil.copyfile(file, partial)
            size += partial.stat().st_size
    if size > LIMIT_BYTES:
        raise InputError(
            f"{out}: would hold {size / 1e6:.1f} MB, over the limit of {LIMIT_BYTES / 1e6:g} MB; "
            "name fewer experiments with `only`"
        )
