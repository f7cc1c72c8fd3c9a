from pathlib import Path

from c3nn.interpret.interpretation import interpret
from c3nn.learn.settings import Settings
from c3nn.pipeline.classes import open_sample
from c3nn.pipeline.job import job

with job(snakemake):
    sample = open_sample(snakemake.input.stores, Settings(**snakemake.params.settings))
    interpret(sample, Path(snakemake.output.theory).parent)
