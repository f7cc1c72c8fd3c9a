from pathlib import Path

from c3nn.pipeline import inference
from c3nn.pipeline.job import job

with job(snakemake):
    results = Path(snakemake.output[0]).parent
    inference.write(results, snakemake.params.settings, snakemake.params.rivals)
