from pathlib import Path

from c3nn.pipeline import baselines
from c3nn.pipeline.job import logged

with logged(snakemake.log[0]):
    baselines.write(Path(snakemake.output[0]).parent, snakemake.params.timings)
