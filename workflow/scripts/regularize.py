from pathlib import Path

from c3nn.learn.settings import Settings
from c3nn.learn.stages import regularize
from c3nn.pipeline.classes import open_classes
from c3nn.pipeline.job import logged
from c3nn.provenance import record

with logged(snakemake.log[0]):
    needs = snakemake.params.needs
    classes = open_classes(snakemake.input.stores, needs["labels"])
    regularize(
        classes,
        Settings(**needs["settings"]),
        Path(snakemake.output.summary).parent,
        name=snakemake.wildcards.experiment,
        title=needs["title"],
        provenance=record(needs, "; ".join(dict.fromkeys(each.source for each in classes))),
    )
