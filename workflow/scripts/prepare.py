from pathlib import Path

from c3nn.maps.settings import Recipe
from c3nn.maps.stages import prepare
from c3nn.pipeline.job import job

with job(snakemake):
    prepare(Recipe(**snakemake.params.needs["recipe"]), Path(snakemake.output[0]))
