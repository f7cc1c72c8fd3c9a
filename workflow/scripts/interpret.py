from pathlib import Path

from c3nn.interpret.interpretation import interpret
from c3nn.pipeline.classes import open_classes
from c3nn.pipeline.job import logged

with logged(snakemake.log[0]):
    classes = open_classes(snakemake.input.stores, snakemake.params.labels)
    interpret(classes, Path(snakemake.output.theory).parent)
