"""Datasets in HDF5 files."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import h5py
import numpy as np

from c3nn.errors import InputError
from c3nn.maps.readers.arrays import Spool, Stored, check_dtype, choose, float_pieces, mapped


def opened(path: Path) -> AbstractContextManager[h5py.File]:
    """The file, without a lock. HDF5 cannot open it a second time if this process holds it."""
    for held in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE):
        name = Path(held.name.decode())
        if name.is_file() and name.samefile(path):
            (file := h5py.File(held)).flush()
            return nullcontext(file)
    return h5py.File(path, "r", locking=False)


def open_hdf5(path: Path, key: str | None, spool: Spool) -> Stored:
    """`key` is a dataset's name, or that of a link to one."""
    with opened(path) as file:
        if key is not None and isinstance(file.get(key), h5py.Dataset):
            name = key
        else:
            links: list[str] = []
            file.visit_links(links.append)
            datasets = {d: n for n in links if isinstance(d := file.get(n), h5py.Dataset)}
            name = choose(path, key, {name: each.shape or () for each, name in datasets.items()})
        dataset, shells = file[name], "nobaryon_shells" in file
        shape, dtype, offset = dataset.shape or (), dataset.dtype, dataset.id.get_offset()
        home, filters = Path(dataset.file.filename), dataset.id.get_create_plist()
        declared = [dataset.attrs.get(each, []) for each in ("_FillValue", "missing_value")]
        for number, *_ in map(filters.get_filter, range(filters.get_nfilters())):
            if not h5py.h5z.filter_avail(number):
                raise InputError(
                    f"{path}: {name} is compressed by HDF5 filter {number}, which h5py lacks; "
                    "save it with gzip, or point HDF5_PLUGIN_PATH at that filter"
                )
    check_dtype(path, dtype)

    def pieces() -> Iterator[np.ndarray]:
        with opened(path) as file:
            yield from float_pieces(file[name], shape)

    opener = (
        spool.hold(pieces(), np.float32, shape)
        if offset is None
        else mapped(home, offset, dtype, shape)
    )
    fills = tuple(np.hstack(declared).astype(float))
    return Stored(path, shape, opener, fills=fills, shells=shells)
