from pathlib import Path

from c3nn.pipeline.comparisons import write
from c3nn.pipeline.job import job

with job(snakemake):
    write(Path(snakemake.output[0]).parent, snakemake.params.references, snakemake.params.settings)
