from pathlib import Path

from c3nn.learn.settings import Settings
from c3nn.learn.stages import tune
from c3nn.pipeline.classes import edition, open_classes
from c3nn.pipeline.job import logged

with logged(snakemake.log[0]):
    tune(
        open_classes(snakemake.input.stores),
        Settings(**snakemake.params.settings),
        Path(snakemake.params.state),
        worker=int(snakemake.wildcards.worker),
        workers=snakemake.params.workers,
        basis=next(map(Path, snakemake.input.basis), None),
        code=edition(snakemake.params.revision, snakemake.input.digests),
    )
