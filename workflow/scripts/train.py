from pathlib import Path

from c3nn.learn.round_one import round_one
from c3nn.learn.settings import Settings
from c3nn.learn.workspace import open_workspace
from c3nn.pipeline.classes import open_sample
from c3nn.pipeline.job import job

with job(snakemake):
    settings = Settings(**snakemake.params.settings)
    sample = open_sample(snakemake.input.stores, settings)
    workspace = open_workspace(snakemake.params.state, sample, settings, *snakemake.input.basis)
    round_one(sample, settings, workspace).save(Path(snakemake.output.choice).parent)
    workspace.discard_checkpoints()
