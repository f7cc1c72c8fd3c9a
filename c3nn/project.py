"""Laying out the workflow in a folder of the user's."""

import shutil
from pathlib import Path

from c3nn.errors import InputError
from c3nn.files import whole

_PARTS = ("Snakefile", "config", "envs", "profiles", "workflow")


def init(folder: Path) -> None:
    """Copy the workflow and its config into `folder`. Nothing that is there is overwritten.

    A file that is already as it would be written is left, so an interrupted call can be repeated.
    """
    package = Path(__file__).parent
    origin = package / "_project" if (package / "_project").is_dir() else package.parent
    copies = {
        folder / file.relative_to(origin): file
        for part in _PARTS
        for file in [origin / part, *sorted((origin / part).rglob("*"))]
        if file.is_file() and "__pycache__" not in file.relative_to(origin).parts
    }
    # Snakemake looks for `--profile slurm` in the working directory, not in profiles/.
    link, profile = folder / "slurm", Path("profiles/slurm")
    taken = [path for path, file in copies.items() if not _is_free_or_same(path, file)]
    taken += {above for path in copies for above in path.parents if above.is_file()}
    if link.readlink() != profile if link.is_symlink() else link.exists():
        taken.append(link)
    if taken:
        raise InputError(f"{taken[0]}: already exists; choose another folder, or move it away")
    for path, file in copies.items():
        if not path.exists():
            with whole(path) as partial:
                shutil.copyfile(file, partial)
    if not link.is_symlink():
        link.symlink_to(profile)


def _is_free_or_same(path: Path, file: Path) -> bool:
    if path.is_file():
        return path.read_bytes() == file.read_bytes()
    return not (path.exists() or path.is_symlink())
