from pathlib import Path

from c3nn.workflow import baselines
from c3nn.workflow.job import logged

with logged(snakemake.log[0]):
    baselines.write(Path(snakemake.output[0]).parent, snakemake.params.timings)
