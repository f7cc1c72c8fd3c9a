from pathlib import Path

from c3nn.maps.settings import Recipe
from c3nn.maps.stages import make_skies
from c3nn.pipeline.job import job

with job(snakemake):
    make_skies(
        Recipe(**snakemake.params.needs["recipe"]),
        Path(snakemake.input.prepared[0]),
        int(snakemake.wildcards.shard),
        Path(snakemake.output[0]),
    )
