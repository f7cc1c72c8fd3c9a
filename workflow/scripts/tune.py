from c3nn.learn.settings import Settings
from c3nn.learn.tuning import run_trials
from c3nn.learn.workspace import open_workspace
from c3nn.pipeline.classes import open_sample
from c3nn.pipeline.job import job

with job(snakemake):
    settings = Settings(**snakemake.params.settings)
    sample = open_sample(snakemake.input.stores, settings)
    workspace = open_workspace(snakemake.params.state, sample, settings, *snakemake.input.basis)
    worker = int(snakemake.wildcards.worker)
    run_trials(sample, settings, workspace, worker, snakemake.params.workers)
