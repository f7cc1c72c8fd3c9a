from pathlib import Path

from c3nn.learn.climb import Ladder
from c3nn.learn.fit import fit
from c3nn.learn.round_one import RoundOne
from c3nn.learn.settings import Settings
from c3nn.pipeline.classes import open_sample
from c3nn.pipeline.job import job
from c3nn.provenance import record

with job(snakemake):
    needs, folder = snakemake.params.needs, Path(snakemake.output.summary).parent
    settings = Settings(**needs["settings"])
    sample = open_sample(snakemake.input.stores, settings, needs["labels"])
    fit(sample, settings, ladder=Ladder.load(folder), trained=RoundOne.load(folder)).save(
        folder,
        name=snakemake.wildcards.experiment,
        title=needs["title"],
        provenance=record(needs, "; ".join(sample.sources)),
    )
