from pathlib import Path

from c3nn.learn.contest import run_rival
from c3nn.learn.settings import Settings
from c3nn.pipeline.classes import open_sample
from c3nn.pipeline.job import job

with job(snakemake):
    settings = Settings(**snakemake.params.settings)
    sample = open_sample(snakemake.input.stores, settings)
    run_rival(sample, settings, snakemake.wildcards.method, Path(snakemake.output[0]))
