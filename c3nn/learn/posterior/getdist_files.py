"""Draws from a posterior, as the text files that GetDist opens."""

import re
from pathlib import Path

import numpy as np

from c3nn.errors import InputError
from c3nn.files import whole, write_bytes
from c3nn.learn.posterior.sampling import Posterior

HEADING = "# c3nn: weight, minus the log posterior (not kept), then"


def write_chains(file: Path, draws: dict[int, np.ndarray], rows: int, posterior: Posterior) -> None:
    """Write ROOT.txt, .paramnames and .ranges for the `draws` (draws, P) of each row of answers.

    ROOT is `file` less any .txt. If there are several `rows`, it is followed by -0, -1, ….
    """
    root = str(file).removesuffix(".txt")
    roots = {row: f"{root}-{row}" if rows > 1 else root for row in draws}
    for own in roots.values():
        chain = Path(f"{own}.txt")
        taken = [
            path
            for end in ("txt", "paramnames", "ranges")
            if (path := Path(f"{own}.{end}")).exists()
        ]
        if taken and not (chain.is_file() and chain.read_bytes().startswith(HEADING.encode())):
            raise InputError(f"{taken[0]}: is not one that c3nn wrote; choose another name")
    names = [re.sub(r"[\s*?#]+", "_", name) for name in posterior.names]
    ranges = zip(names, *posterior.prior.ends.tolist(), strict=True)
    beside = {"paramnames": names, "ranges": [" ".join(map(str, each)) for each in ranges]}
    for row, own in roots.items():
        with whole(Path(f"{own}.txt")) as partial:
            table = np.insert(draws[row], [0, 0], [1, 0], axis=1)
            header = " ".join([HEADING, *names])
            np.savetxt(partial, table, "%.9g", header=header, comments="", encoding="utf-8")
        for end, lines in beside.items():
            write_bytes(Path(f"{own}.{end}"), "".join(f"{line}\n" for line in lines).encode())
