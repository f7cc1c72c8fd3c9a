from pathlib import Path

from c3nn.pipeline import validation
from c3nn.pipeline.job import job

with job(snakemake):
    results = Path(snakemake.output[0]).parent
    validation.write(snakemake.params.needs, Path(snakemake.params.scratch), results)
