from pathlib import Path

from c3nn.learn.inference_contest import run_rival
from c3nn.pipeline.inference import open_design
from c3nn.pipeline.job import job

with job(snakemake):
    design, settings = open_design(snakemake.input.stores[0], snakemake.params.needs)
    run_rival(design, settings, snakemake.wildcards.method, Path(snakemake.output[0]))
