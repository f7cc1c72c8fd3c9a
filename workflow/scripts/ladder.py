from pathlib import Path

from c3nn.learn.climb import climb
from c3nn.learn.settings import Settings
from c3nn.pipeline.classes import open_sample
from c3nn.pipeline.job import job

with job(snakemake):
    settings = Settings(**snakemake.params.settings)
    sample = open_sample(snakemake.input.stores, settings, snakemake.params.labels)
    climb(sample, settings, cross_validate=False).save(Path(snakemake.output[0]).parents[1])
