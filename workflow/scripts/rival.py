from pathlib import Path

from c3nn.learn.contest import run_rival
from c3nn.learn.settings import Settings
from c3nn.pipeline.classes import open_classes
from c3nn.pipeline.job import logged

with logged(snakemake.log[0]):
    run_rival(
        open_classes(snakemake.input.stores),
        Settings(**snakemake.params.settings),
        snakemake.wildcards.method,
        Path(snakemake.output[0]),
    )
