from pathlib import Path

from c3nn.maps.observing import Observation
from c3nn.maps.settings import Recipe
from c3nn.maps.stages import observe
from c3nn.pipeline.job import job

with job(snakemake):
    observe(
        Recipe(**snakemake.params.needs["recipe"]),
        Observation(**snakemake.params.needs["observation"]),
        Path(snakemake.input.made),
        int(snakemake.wildcards.shard),
        Path(snakemake.output.maps),
    )
