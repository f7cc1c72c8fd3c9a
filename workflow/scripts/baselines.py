from pathlib import Path

from c3nn.pipeline import baselines
from c3nn.pipeline.job import logged

with logged(snakemake.log[0]):
    results = Path(snakemake.output[0]).parent
    baselines.write(results, snakemake.params.timings, snakemake.params.settings)
