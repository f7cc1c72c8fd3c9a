from pathlib import Path

from c3nn.pipeline.basis import export
from c3nn.pipeline.job import job

with job(snakemake):
    export(Path(snakemake.output[0]))
