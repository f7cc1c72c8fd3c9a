from pathlib import Path

from c3nn.pipeline import baselines
from c3nn.pipeline.job import job

with job(snakemake):
    results = Path(snakemake.output[0]).parent
    baselines.write(results, snakemake.params.timings, snakemake.params.settings)
