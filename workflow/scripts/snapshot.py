from pathlib import Path

from c3nn.pipeline.job import job
from c3nn.pipeline.snapshot import write

with job(snakemake):
    write(Path(snakemake.params.results), map(Path, snakemake.input), Path(snakemake.output[0]))
