"""One-point statistics of map stores, to set sources and resolutions side by side.

python benchmarks/nbody.py STORE [STORE ...]

For each channel: the patches' mean variance, the scatter of that variance between patches as a
fraction of it, and the skewness ⟨κ³⟩ / ⟨κ²⟩^1.5, each with its standard error over the groups.
"""

import sys

import numpy as np
import pandas as pd

from c3nn.maps.masks import each_map
from c3nn.maps.store import open_store


def statistics(second, third):
    variance = second.mean(axis=0)
    return {
        "variance × 10⁵": 1e5 * variance,
        "scatter": second.std(axis=0) / variance,
        "skewness": third.mean(axis=0) / variance**1.5,
    }


for folder in sys.argv[1:]:
    stored = open_store(folder)
    centred = (one - one.mean((1, 2), keepdims=True) for one in each_map(stored.maps, "Reading"))
    moments = np.array([[(c * c).mean((1, 2)), (c * c * c).mean((1, 2))] for c in centred], float)
    groups = np.unique(stored.groups)
    without = [statistics(*moments[stored.groups != each].swapaxes(0, 1)) for each in groups]
    print(f"{folder}: {stored.source}, {len(groups)} groups")
    rows = {}
    for name, values in statistics(*moments.swapaxes(0, 1)).items():
        errors = np.std([each[name] for each in without], axis=0) * np.sqrt(len(groups) - 1)
        rows[name] = [f"{v:.3f} ± {e:.3f}" for v, e in zip(values, errors, strict=True)]
    print(pd.DataFrame(rows).T.to_string(header=False))
