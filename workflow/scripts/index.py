from pathlib import Path

from c3nn.maps.observing import Observation
from c3nn.maps.settings import Recipe
from c3nn.maps.stages import index
from c3nn.pipeline.job import job
from c3nn.provenance import record

with job(snakemake):
    needs = snakemake.params.needs
    index(
        Recipe(**needs["recipe"]),
        Observation(**needs["observation"]),
        Path(snakemake.input.prepared),
        [Path(shard) for shard in snakemake.input.shards],
        Path(snakemake.output[0]),
        record(needs, needs["recipe"]["source"]["kind"]),
    )
