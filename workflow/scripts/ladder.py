from pathlib import Path

from c3nn.files import write_bytes
from c3nn.pipeline.job import job

with job(snakemake):
    for twin, own in zip(snakemake.input.twin, snakemake.output, strict=False):
        write_bytes(Path(own), Path(twin).read_bytes())
    if not snakemake.input.twin:
        from c3nn.learn.climb import climb
        from c3nn.learn.settings import Settings
        from c3nn.pipeline.classes import open_sample

        settings = Settings(**snakemake.params.settings)
        sample = open_sample(snakemake.input.stores, settings, snakemake.params.labels)
        climb(sample, settings, cross_validate=False).save(Path(snakemake.output[0]).parents[1])
